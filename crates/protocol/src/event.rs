//! Engine to launcher.

use serde::{Deserialize, Serialize};

/// The engine appends an event to `events_file`, or runs `ironctl internal event JSON` and waits for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// To the events file: a pipeline was in no cache.
    CompileStarted,
    /// To the events file.
    CompileFinished,
    /// To the events file: a pipeline was loaded from a cache.
    CacheHit,
    /// To the events file: a shader pack was built by another driver.
    ShaderPackRejected,
    /// To the events file, then to `ironctl` with the tail of the log on standard input: the GPU has faulted.
    Fault {
        /// An identifier from the failure catalog, such as `ring-timeout`.
        cause: String,
        detail: String,
    },
    /// To `ironctl`, with new lines of the kernel log on standard input. It prints a `Fault` if they show one.
    KernelLogLines {
        /// The GPUs in use, such as 0000:01:00.0. If empty, every GPU counts.
        pci_addresses: Vec<String>,
    },
    /// To `ironctl`: no kernel log is readable, and the driver does not report VM faults.
    KernelLogUnreadable,
    /// To `ironctl`: a tool is exiting, and one of its output files is incomplete.
    WriteFailed { detail: String },
    /// To `ironctl`, with the tail of the log on standard input: a tool is exiting with a nonzero status.
    Exited { status: i32 },
    /// To `ironctl`, with the tail of the log on standard input: a tool has received a fatal signal.
    Crashed { signal: i32, was_compiling: bool },
    /// To `ironctl`: the work counter has passed a multiple of `work_per_run`.
    RunCounted,
}

impl Event {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every field is representable in JSON")
    }
}

impl std::str::FromStr for Event {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json)
    }
}
