//! `ironctl pool`: runs one of llama.cpp's programs here, with other machines' GPUs in addition to this one's.

mod tunnel;
mod worker;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use oldiron_protocol::exit_code;
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use self::tunnel::Tunnel;
pub use self::worker::serve;
use crate::commands::output;
use crate::run::settings::Run;
use crate::state::bundle::Bundle;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A worker that exits within this time after the tool fails is reported as the cause.
const WORKER_EXIT_GRACE_PERIOD: Duration = Duration::from_secs(1);

/// Run a tool with the GPUs of other machines too, which have a bundle deployed
#[derive(clap::Args)]
pub struct Pool {
    /// The ssh destinations, such as user@machine
    #[arg(required = true, value_name = "WORKER")]
    workers: Vec<String>,
    /// The directory that the workers' bundles were deployed to
    #[arg(long, value_name = "DIRECTORY", default_value = "oldiron")]
    to: String,
    /// An option for ssh, such as Port=2222
    #[arg(short = 'o', value_name = "OPTION")]
    ssh_options: Vec<String>,
    /// The tool, then its own arguments
    #[arg(last = true, required = true, value_name = "TOOL")]
    command: Vec<OsString>,
}

/// A child must not outlive a pool that is killed.
fn spawn_with_death_signal(command: &mut Command, signal: Signal) -> Result<Child> {
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(move || Ok(set_parent_process_death_signal(Some(signal))?)) };
    command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))
}

fn find_lost_worker(tunnels: &mut [Tunnel]) -> Option<String> {
    tunnels.iter_mut().find_map(Tunnel::poll_exit)
}

/// Waits for the program, which is stopped if a worker drops out.
fn supervise(command: &mut Command, tunnels: &mut [Tunnel]) -> Result<ExitCode> {
    let mut signals = SignalsInfo::<WithRawSiginfo>::new([libc::SIGINT, libc::SIGTERM, libc::SIGHUP])?;
    let mut program = spawn_with_death_signal(command, Signal::KILL)?;
    let mut failed_at = None;
    loop {
        // The terminal's own signals reach the program directly.
        for sent in signals.pending().filter(|signal| signal.si_code != libc::SI_KERNEL && failed_at.is_none()) {
            kill_process(
                Pid::from_child(&program),
                Signal::from_named_raw(sent.si_signo).expect("only SIGINT, SIGTERM and SIGHUP are registered"),
            )?;
        }
        let status = program.try_wait()?;
        if let Some(message) = find_lost_worker(tunnels).filter(|_| !status.is_some_and(|status| status.success())) {
            program.kill()?;
            program.wait()?;
            eprintln!("\noldiron: stopped: {message}");
            return Ok(ExitCode::from(exit_code::GPU_FAULT));
        }
        if let Some(status) = status
            && (status.success() || failed_at.get_or_insert_with(Instant::now).elapsed() > WORKER_EXIT_GRACE_PERIOD)
        {
            return Ok(output::convert_exit_status(status));
        }
        thread::sleep(POLL_INTERVAL);
    }
}

impl Pool {
    pub fn run(&self, bundle: &Bundle) -> Result<ExitCode> {
        let tool = std::path::Path::new(&self.command[0]).file_name().unwrap_or_default().to_string_lossy();
        // Validates the flags before connecting to any worker.
        let run = Run::resolve(bundle, &tool, &self.command[1..])?;
        ensure!(run.supports_rpc_workers(), "{tool} cannot use workers");
        ensure!(run.user_options.get("LLAMA_ARG_RPC").is_none(), "a pool names its workers itself: leave --rpc out");
        for (index, worker) in self.workers.iter().enumerate() {
            ensure!(!self.workers[..index].contains(worker), "{worker} is named twice");
        }

        // Sequentially, because ssh may prompt for a password. The self-tests then run in parallel.
        let open = |worker: &String| Tunnel::open(worker, &self.to, &self.ssh_options, &run);
        let mut tunnels = self.workers.iter().map(open).collect::<Result<Vec<_>>>()?;
        tunnels.iter_mut().try_for_each(Tunnel::await_ready)?;

        let addresses = Vec::from_iter(tunnels.iter().map(Tunnel::get_address)).join(",");
        supervise(
            bundle.create_guarded_command(&tool).args(["--rpc", &addresses]).args(&self.command[1..]),
            &mut tunnels,
        )
    }
}
