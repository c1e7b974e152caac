//! An ssh process that starts a worker and forwards its port. The worker exits when ssh does.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use rustix::process::Signal;

use super::worker::{GREETING_PREFIX, READY_LINE, format_release};
use super::{POLL_INTERVAL, spawn_with_death_signal};
use crate::run::network;
use crate::run::settings::Run;

/// Below Linux's ephemeral port range. The worker's port must be chosen before connecting.
const WORKER_PORTS: std::ops::Range<u16> = 20000..32000;
const SSH_OPTIONS: [&str; 3] = ["ConnectTimeout=30", "ServerAliveInterval=10", "ExitOnForwardFailure=yes"];
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Tunnel {
    worker: String,
    port: u16,
    ssh: Child,
    replies: Lines<BufReader<ChildStdout>>,
    log_copier: Option<JoinHandle<()>>,
}

impl Tunnel {
    /// The worker tests its GPU under the settings of `run`.
    pub fn open(worker: &str, directory: &str, options: &[String], run: &Run<'_>) -> Result<Self> {
        let port = network::find_free_port()?;
        let remote_port =
            (WORKER_PORTS.start + (network::generate_random()? % WORKER_PORTS.len() as u128) as u16).to_string();
        // A login starts in the home directory.
        let directory = if directory == "~" { "." } else { directory.strip_prefix("~/").unwrap_or(directory) };
        let mut arguments =
            Vec::from_iter(run.model_config.options.iter().map(|(name, value)| format!("{name}={value}")));
        arguments.extend(
            [&format!("{directory}/current/bin/ironctl"), "internal", "worker", &remote_port].map(String::from),
        );

        let mut ssh = Command::new("ssh");
        // ssh keeps the first value that it is given.
        ssh.args(options.iter().map(String::as_str).chain(SSH_OPTIONS).flat_map(|option| ["-o", option]));
        ssh.args(["-T", "-L", &format!("127.0.0.1:{port}:127.0.0.1:{remote_port}"), "--", worker, "env"]);
        ssh.arg(shlex::try_join(arguments.iter().map(String::as_str))?);
        ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: the closure makes one system call. Ctrl-C is for the program, which may go on after it.
        unsafe {
            ssh.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_IGN);
                Ok(())
            })
        };
        let mut ssh = spawn_with_death_signal(&mut ssh, Signal::TERM)?;

        let (name, log) = (worker.to_owned(), BufReader::new(ssh.stderr.take().expect("it is piped")));
        let log_copier = thread::spawn(move || {
            let lines = log.split(b'\n').map_while(Result::ok);
            // One write per line, because the tool shares this stream.
            lines.for_each(|line| drop(io::stderr().write_all(&[name.as_bytes(), b": ", &line, b"\n"].concat())));
        });
        let replies = BufReader::new(ssh.stdout.take().expect("it is piped")).lines();
        let mut tunnel = Self { worker: worker.into(), port, ssh, replies, log_copier: Some(log_copier) };

        let remote_release = tunnel
            .await_line(GREETING_PREFIX, "did not start. It needs ssh, and this release from `oldiron deploy`")?;
        let local_release = format_release(run.bundle);
        ensure!(
            remote_release == local_release,
            "the worker {worker} has {remote_release}, and this machine has {local_release}: deploy the same to both"
        );
        Ok(tunnel)
    }

    /// Returns the rest of the first line that begins with `start`. A login shell may print other lines first.
    fn await_line(&mut self, start: &str, error_text: &str) -> Result<String> {
        let found = self.replies.by_ref().flatten().find_map(|line| line.strip_prefix(start).map(String::from));
        found.ok_or_else(|| anyhow!("the worker {} {error_text}", self.worker))
    }

    pub fn await_ready(&mut self) -> Result<()> {
        self.await_line(READY_LINE, "failed before it was ready; its last lines above say why").map(drop)
    }

    pub fn get_address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Returns an error message if the worker has exited.
    pub fn poll_exit(&mut self) -> Option<String> {
        let status = self.ssh.try_wait().ok()??;
        self.finish_log();
        Some(format!("the worker {} dropped out ({status})", self.worker))
    }

    /// An ssh that shares its connection may leave the log open, so the wait is short.
    fn finish_log(&mut self) {
        if let Some(copier) = self.log_copier.take() {
            wait_with_timeout(POLL_INTERVAL * 10, || copier.is_finished());
        }
    }
}

fn wait_with_timeout(timeout: Duration, mut is_done: impl FnMut() -> bool) {
    let started_at = Instant::now();
    while !is_done() && started_at.elapsed() < timeout {
        thread::sleep(POLL_INTERVAL / 10);
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        drop(self.ssh.stdin.take());
        wait_with_timeout(SHUTDOWN_TIMEOUT, || !matches!(self.ssh.try_wait(), Ok(None)));
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
        self.finish_log();
    }
}
