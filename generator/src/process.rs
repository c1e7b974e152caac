//! Runs child processes. A failure's error includes their stderr.

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn is_installed(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|directory| directory.join(program).is_file())
}

pub struct CapturedOutput {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command that must succeed.
pub fn capture_output(command: &mut Command) -> Result<CapturedOutput> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(output.status.success(), "{program} failed ({}):\n{}", output.status, stderr.trim_end());
    Ok(CapturedOutput { stdout: String::from_utf8_lossy(&output.stdout).trim_end().into(), stderr })
}

pub fn capture_stdout(command: &mut Command) -> Result<String> {
    Ok(capture_output(command)?.stdout)
}
