//! JSON output and exit codes.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use anyhow::Result;

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

pub fn get_exit_code(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Follows the shell's convention of 128 plus the signal number.
pub fn convert_exit_status(child: ExitStatus) -> ExitCode {
    ExitCode::from(child.code().or(child.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
