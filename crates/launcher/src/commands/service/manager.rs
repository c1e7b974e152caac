//! The systemd instance that runs the service, and the paths of the service's files.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use oldiron_formats::parse_versioned;
use oldiron_formats::service::{self, ServiceRecord};
use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::state::directories;

const UNIT: &str = "oldiron.service";

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    User,
    System,
}

pub struct State {
    /// systemd's `ActiveState`: active, activating, failed or inactive.
    pub active: String,
    pub process: Option<Pid>,
    pub restarts: u32,
}

impl State {
    pub fn is_running(&self) -> bool {
        self.active == "active"
    }
}

pub fn capture_output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

impl Manager {
    fn get_config_directory(self) -> Result<PathBuf> {
        match self {
            Self::User => directories::get_config_directory().context("set HOME, or use --system"),
            Self::System => Ok("/etc/oldiron".into()),
        }
    }

    pub fn get_unit_path(self) -> Result<PathBuf> {
        let directory = if self == Self::User { "systemd/user" } else { "systemd/system" };
        Ok(self.get_config_directory()?.with_file_name(directory).join(UNIT))
    }

    pub fn get_record_path(self) -> Result<PathBuf> {
        Ok(self.get_config_directory()?.join("service.json"))
    }

    pub fn get_variables_path(self) -> Result<PathBuf> {
        Ok(self.get_config_directory()?.join("service.env"))
    }

    pub fn get_key_path(self) -> Result<PathBuf> {
        Ok(self.get_config_directory()?.join("api-key"))
    }

    pub fn read_record(self) -> Result<Option<ServiceRecord>> {
        let Some(file) = self.get_record_path().ok().filter(|file| file.exists()) else { return Ok(None) };
        let read = || parse_versioned(&fs::read(&file)?, service::VERSION);
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    fn systemctl(self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new("systemctl");
        command.arg(if self == Self::User { "--user" } else { "--system" }).arg("--no-ask-password").args(arguments);
        capture_output(&mut command)
    }

    /// The systemctl command line for the user to run.
    pub fn format_systemctl_command(self, verb: &str) -> String {
        format!("{} {verb} oldiron", if self == Self::User { "systemctl --user" } else { "sudo systemctl" })
    }

    pub fn get_log_command(self) -> [&'static str; 3] {
        ["journalctl", if self == Self::User { "--user-unit" } else { "--unit" }, "oldiron"]
    }

    pub fn print_log_tail(self) {
        let [program, arguments @ ..] = self.get_log_command();
        let mut command = Command::new(program);
        // The state is already printed, so a missing journal is no error.
        let _ = command.args(arguments).args(["-q", "--no-pager", "-n15", "-ocat"]).stdout(io::stderr()).status();
    }

    pub fn query_state(self) -> Result<State> {
        let hint = if self == Self::User { " for this user. Log in again, or use `sudo … --system`" } else { "" };
        let properties = self.systemctl(&["show", "--property=ActiveState,MainPID,NRestarts", UNIT]);
        let properties = properties.with_context(|| format!("systemd does not answer{hint}"))?;
        let value = |name: &str| properties.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        Ok(State {
            active: value("ActiveState=").into(),
            process: value("MainPID=").parse().ok().and_then(Pid::from_raw),
            restarts: value("NRestarts=").parse().unwrap_or(0),
        })
    }

    pub fn enable(self) -> Result<()> {
        self.systemctl(&["enable", UNIT])?;
        // Without this, a user's services run only while the user is logged in.
        let user = geteuid().as_raw().to_string();
        let enable_linger =
            || capture_output(Command::new("loginctl").args(["--no-ask-password", "enable-linger", &user]));
        if self == Self::User && enable_linger().is_err() {
            eprintln!(
                "oldiron: it runs only while you are logged in, until you run `sudo loginctl enable-linger {user}`"
            );
        }
        Ok(())
    }

    pub fn disable(self) -> Result<()> {
        if self.get_unit_path()?.exists() { self.systemctl(&["disable", "--now", UNIT]).map(drop) } else { Ok(()) }
    }

    /// Resets the count of failed starts, and makes systemd reload its unit files.
    pub fn reset_and_reload(self) -> Result<()> {
        // It fails for a unit that is not loaded, which has no count.
        let _ = self.systemctl(&["reset-failed", UNIT]);
        self.systemctl(&["daemon-reload"]).map(drop)
    }

    pub fn restart(self) -> Result<()> {
        self.reset_and_reload()?;
        self.systemctl(&["restart", UNIT]).map(drop)
    }

    /// Restarts the system's service without root: the process is this user's, and systemd starts it again.
    pub fn terminate_process(self) -> Result<()> {
        let result = self.query_state()?.process.and_then(|process| kill_process(process, Signal::TERM).ok());
        result.with_context(|| {
            format!("the service still runs the previous bundle: run `{}`", self.format_systemctl_command("restart"))
        })
    }
}
