//! Parses `--fault`: the faults that a test can inject.

use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Soft recovery: the kernel kills one submission's waves, and reports no error to the process.
    Timeout,
    /// The kernel resets the GPU, and rejects every later submission.
    Reset,
    /// The GPU never finishes, and the kernel does not detect it.
    Hang,
    /// One submission has no effect, because of a page fault.
    VmFault,
    /// Some results of this and every later submission are corrupted, and nothing is logged.
    WrongResults,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trigger {
    Submission(u64),
    After(Duration),
}

/// `KIND@N` for the Nth submission, or `KIND@Ns` for N seconds after the GPU was opened.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct FaultInjection {
    pub fault: Fault,
    trigger: Trigger,
}

impl FaultInjection {
    pub fn is_due(&self, submission: u64, elapsed: Duration) -> bool {
        match self.trigger {
            Trigger::Submission(first) => submission >= first,
            Trigger::After(delay) => elapsed >= delay,
        }
    }
}

impl FromStr for FaultInjection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (kind, trigger) = text.split_once('@')?;
            let fault = match kind {
                "timeout" => Fault::Timeout,
                "reset" => Fault::Reset,
                "hang" => Fault::Hang,
                "vm-fault" => Fault::VmFault,
                "wrong" => Fault::WrongResults,
                _ => return None,
            };
            let trigger = match trigger.strip_suffix('s') {
                Some(seconds) => Trigger::After(Duration::try_from_secs_f64(seconds.parse().ok()?).ok()?),
                None => Trigger::Submission(trigger.parse().ok()?),
            };
            Some(Self { fault, trigger })
        };
        parse().ok_or_else(|| {
            format!("`{text}` is not a fault such as timeout@20, reset@20, hang@20, vm-fault@20 or wrong@1.5s")
        })
    }
}

impl TryFrom<String> for FaultInjection {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
