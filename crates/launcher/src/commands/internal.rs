//! `ironctl internal`: the engine's callbacks. The launcher has replaced itself with the engine, so each of these rare
//! events starts a new process.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use anyhow::Result;
use oldiron_hardware::failure::{Cause, Failure, FailureClass};
use oldiron_protocol::Event;

use crate::commands::pool;
use crate::run::{dispatch_record, exit_status, kernel_log, run_limit};
use crate::state::bundle::Bundle;

#[derive(clap::Subcommand)]
pub enum Internal {
    /// Handle an event of the engine
    Event {
        /// The event, as JSON
        event: Event,
    },
    /// This machine's half of `ironctl pool`
    Worker {
        /// The loopback port on which ggml-rpc-server listens
        port: u16,
    },
}

fn read_log_tail() -> Result<String> {
    let mut log = Vec::new();
    io::stdin().read_to_end(&mut log)?;
    Ok(String::from_utf8_lossy(&log).into_owned())
}

fn report_exit(status: ExitStatus, was_compiling: bool) -> Result<()> {
    let failure = exit_status::classify_exit(status, &read_log_tail()?, was_compiling);
    if failure.cause.class() == FailureClass::Gpu {
        Bundle::find()?.boot.invalidate_self_tests();
    }
    // If no cause is known, the launcher has nothing to add to llama.cpp's own error message.
    if failure.cause != Cause::Failed {
        eprintln!("oldiron: failed {failure}");
    }
    Ok(())
}

/// Warns once per boot, or in every run if the marker file cannot be created.
fn warn_of_unreadable_log(bundle: &Bundle) {
    let marker_path = bundle.boot.get_work_counter_path().with_file_name("warned-of-kernel-log");
    if File::create_new(marker_path).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        return;
    }
    eprintln!(
        "oldiron: warning (no-kernel-log): a VM fault of the GPU could go undetected, because this kernel reports \
        it only in its log, which you cannot read.\n  \
        Join the group `systemd-journal`, or run `sudo sysctl kernel.dmesg_restrict=0`."
    );
}

fn handle_event(event: &Event) -> Result<()> {
    match event {
        Event::KernelLogLines { pci_addresses } => {
            let faults = kernel_log::find_device_faults(io::stdin().lock(), pci_addresses)?;
            if let Some(fault) = faults.into_iter().find(|fault| !fault.may_be_harmless) {
                println!("{}", Event::Fault { cause: fault.cause.to_string(), detail: fault.text }.to_json());
            }
        }
        Event::KernelLogUnreadable => warn_of_unreadable_log(&Bundle::find()?),
        Event::WriteFailed { detail } => eprintln!("oldiron: failed {}", Failure::new(Cause::DiskFull, detail)),
        Event::Fault { cause, detail } => {
            Bundle::find()?.boot.invalidate_self_tests();
            dispatch_record::discard_caller_record();
            eprintln!("oldiron: stopped {}", exit_status::classify_fault(cause, detail, &read_log_tail()?));
        }
        Event::Exited { status } => report_exit(ExitStatus::from_raw(libc::W_EXITCODE(*status, 0)), false)?,
        Event::Crashed { signal, was_compiling } => report_exit(ExitStatus::from_raw(*signal), *was_compiling)?,
        Event::RunCounted => run_limit::warn_if_near(&Bundle::find()?),
        // Only a supervising launcher uses these, and it reads them from the events file.
        Event::CompileStarted | Event::CompileFinished | Event::CacheHit | Event::ShaderPackRejected => {}
    }
    Ok(())
}

impl Internal {
    pub fn run(&self) -> Result<ExitCode> {
        match self {
            Self::Event { event } => handle_event(event).map(|()| ExitCode::SUCCESS),
            Self::Worker { port } => pool::serve(&Bundle::find()?, *port),
        }
    }
}
