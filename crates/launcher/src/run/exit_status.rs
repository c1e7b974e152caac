//! Classifies an engine's failure from its exit status, its events and its log.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use oldiron_hardware::diagnose;
use oldiron_hardware::failure::{Cause, Failure, FailureClass};

/// The root cause that a log shows, if it shows one.
pub fn find_logged_failure(log: &str) -> Option<Failure> {
    diagnose::scan(log.as_bytes()).ok()?.into_iter().next().map(Into::into)
}

/// Classifies an `Event::Fault`. An unknown `cause` counts as `DeviceLost`.
pub fn classify_fault(cause: &str, detail: &str, log: &str) -> Failure {
    let cause = Cause::ALL.iter().copied().find(|known| known.name() == cause).unwrap_or(Cause::DeviceLost);
    // RADV also reports a lost device when the kernel has too little memory for a submission.
    let memory_failure =
        find_logged_failure(log).filter(|it| cause == Cause::DeviceLost && it.cause.class() == FailureClass::Memory);
    memory_failure.unwrap_or_else(|| Failure::new(cause, detail))
}

/// The cause is `Failed` if neither `status` nor `log` identifies another.
pub fn classify_exit(status: ExitStatus, log: &str, was_compiling: bool) -> Failure {
    let last_lines: Vec<&str> = log.lines().rev().filter(|line| !line.trim().is_empty()).take(3).collect();
    let log_tail: String = last_lines.iter().rev().map(|line| format!("\n    {line}")).collect();
    let cause = match status.signal() {
        Some(libc::SIGILL) => Cause::IllegalInstruction,
        _ if log.contains("LLVM support was not enabled") => Cause::WrongCompiler,
        // These signals come from outside, so they do not indicate a fault of the bundle or the settings.
        None | Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP | libc::SIGQUIT) => Cause::Failed,
        Some(_) if was_compiling => Cause::CompilerCrash,
        Some(_) => Cause::Crash,
    };
    // A CPU fallback does not make a process exit, so it is not the cause.
    find_logged_failure(log)
        .filter(|it| it.cause != Cause::CpuFallback)
        .unwrap_or_else(|| Failure::new(cause, format!("llama.cpp ended with {status}{log_tail}")))
}
