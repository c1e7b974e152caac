//! Runs commands, and asserts on their exit codes and output.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

const WAIT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn assert_output_contains(self, expected: &str) -> Self {
        assert!(self.contains(expected), "no {expected:?} in {self:#?}");
        self
    }

    fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Asserts that `pattern` is absent here and present in `control`, an outcome that must have it. So rewording
    /// the message fails the test. Prefer an assertion on JSON, a cause identifier or the engine's calls.
    #[track_caller]
    pub fn assert_lacks(&self, pattern: &str, control: &Self) -> &Self {
        assert!(
            control.contains(pattern),
            "the control has no {pattern:?}, so its absence proves nothing: {control:#?}"
        );
        assert!(!self.contains(pattern), "{pattern:?} in {self:#?}");
        self
    }

    /// For a name, path or key that the test itself supplied. Never for the text of a message.
    #[track_caller]
    pub fn assert_does_not_leak(self, secret: &str) -> Self {
        assert!(!self.contains(secret), "the secret {secret:?} is in {self:#?}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub trait CommandExt {
    fn capture_outcome(&mut self) -> Outcome;

    #[track_caller]
    fn assert_exit_code(&mut self, code: i32) -> Outcome {
        let outcome = self.capture_outcome();
        assert_eq!(outcome.code, Some(code), "{outcome:#?}");
        outcome
    }

    #[track_caller]
    fn assert_failure(&mut self) -> Outcome {
        let outcome = self.capture_outcome();
        assert_ne!(outcome.code, Some(0), "{outcome:#?}");
        outcome
    }

    #[track_caller]
    fn assert_success(&mut self) -> Outcome {
        self.assert_exit_code(0)
    }
}

/// Runs a command that the guard must refuse for this cause.
#[track_caller]
pub fn assert_refused(command: &mut Command, cause: &str) -> Outcome {
    let outcome = command
        .assert_exit_code(crate::REFUSED)
        .assert_output_contains(&format!("refused ({cause})"))
        .assert_output_contains("OLDIRON_UNCHECKED=1");
    assert_eq!(outcome.stdout, "");
    outcome
}

impl CommandExt for Command {
    fn capture_outcome(&mut self) -> Outcome {
        let output = self.stdin(Stdio::null()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

/// Runs `inner`, with its environment, as the last arguments of `outer`.
pub fn wrap_command<T: AsRef<OsStr>>(outer: &[T], inner: &Command) -> Command {
    let mut command = Command::new(&outer[0]);
    command.args(&outer[1..]).arg(inner.get_program()).args(inner.get_args());
    command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(inner.get_current_dir().unwrap_or(Path::new(".")));
    command
}

/// Runs `inner` in a new mount namespace, after the shell commands `mounts`.
pub fn with_mounts(mounts: &str, inner: &Command) -> Command {
    wrap_command(&["unshare", "-rm", "sh", "-ec", &format!("{mounts}; exec \"$@\""), "sh"], inner)
}

/// A child process that is killed on drop.
pub struct BackgroundProcess(pub Child);

impl Drop for BackgroundProcess {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn spawn_background(command: &mut Command) -> BackgroundProcess {
    BackgroundProcess(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < WAIT_TIMEOUT, "wait_until: condition still false after {WAIT_TIMEOUT:?}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn find_free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn copy_tree(from: &Path, to: &Path) {
    // Mesa keys its cache on the time of a library that has no build id, as lavapipe has none.
    Command::new("cp").args(["-RT", "--preserve=timestamps"]).args([from, to]).assert_success();
    Command::new("chmod").args(["-R", "u+w"]).arg(to).assert_success();
}
