//! `ironctl service`: a llama-server that systemd keeps running.

mod address;
mod gpu_access;
mod manager;
mod setup;
pub mod startup;
mod unit;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use oldiron_formats::service::ServiceRecord;

use self::manager::{Manager, State};
use self::setup::Setup;
use crate::state::bundle::Bundle;

/// After this, `install` returns and the server continues to download or load.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(120);
/// The exit code of `systemctl status` for an inactive unit.
const NOT_RUNNING: u8 = 3;

/// Keep a llama-server running under systemd
#[derive(clap::Subcommand)]
pub enum Service {
    /// Start the service now and at every boot, replacing any earlier one
    Install {
        /// Install it for the system, which needs root. It runs as the user who called sudo.
        #[arg(long)]
        system: bool,
        /// llama-server's flags, such as -m MODEL --host 0.0.0.0
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<OsString>,
    },
    /// Show whether the server responds, and how to connect to it
    Status {
        /// Select the system service, even if you have a user service
        #[arg(long)]
        system: bool,
    },
    /// Stop the service and uninstall it
    Remove {
        /// Select the system service, even if you have a user service
        #[arg(long)]
        system: bool,
    },
}

fn find_service(only_system: bool) -> Result<(Manager, ServiceRecord)> {
    for manager in [Manager::User, Manager::System].into_iter().skip(only_system.into()) {
        if let Some(installed) = manager.read_record()? {
            return Ok((manager, installed));
        }
    }
    bail!("no service is installed: `ironctl service install -m MODEL` makes one")
}

fn print_status(manager: Manager, installed: &ServiceRecord) -> Result<ExitCode> {
    let state = manager.query_state()?;
    let is_responding = state.is_running() && address::is_responding(installed);
    let description = match state.active.as_str() {
        _ if is_responding => "answers".into(),
        "active" => "is loading its model, or waiting for what its log names".into(),
        "activating" => "has ended, and is about to start again".into(),
        "failed" => {
            format!("has failed too often. Fix the cause, then run `{}`", manager.format_systemctl_command("restart"))
        }
        _ => format!("is stopped. `{}` starts it", manager.format_systemctl_command("start")),
    };
    println!("The server {description}.");
    if state.restarts > 0 {
        println!("  Restarts       {}", state.restarts);
    }
    print!("{}", address::format_connection_info(installed));
    println!("  Log            {}", manager.get_log_command().join(" "));
    if !is_responding {
        manager.print_log_tail();
    }
    Ok(if is_responding { ExitCode::SUCCESS } else { ExitCode::from(NOT_RUNNING) })
}

fn install(manager: Manager, flags: &[OsString]) -> Result<ExitCode> {
    let bundle = Bundle::find()?;
    let setup = Setup::new(&bundle, manager, flags)?;
    let before = manager.query_state()?;
    let uses_same_port = |old: ServiceRecord| before.is_running() && old.port == setup.installed.port;
    if !manager.read_record()?.is_some_and(uses_same_port) {
        address::require_free(&setup.installed)?;
    }
    setup.write()?;
    manager.enable()?;
    manager.restart()?;

    eprintln!("oldiron: waiting for the server to load its model");
    let (started_at, first) = (Instant::now(), manager.query_state()?);
    let is_first_start = |now: State| now.is_running() && now.process == first.process;
    while !address::is_responding(&setup.installed) && is_first_start(manager.query_state()?) {
        if started_at.elapsed() > STARTUP_TIMEOUT {
            return print_status(manager, &setup.installed).map(|_| ExitCode::SUCCESS);
        }
        thread::sleep(Duration::from_millis(100));
    }
    print_status(manager, &setup.installed)
}

fn remove(manager: Manager, installed: &ServiceRecord) -> Result<()> {
    manager.disable()?;
    for file in [manager.get_unit_path()?, manager.get_variables_path()?, manager.get_record_path()?] {
        if file.exists() {
            fs::remove_file(&file).with_context(|| format!("cannot delete {}", file.display()))?;
        }
    }
    manager.reset_and_reload()?;
    println!("The service is removed.");
    if let Some(file) = &installed.key_file {
        println!("Its key stays in {}, so that clients still work if you install it again.", file.display());
    }
    Ok(())
}

/// Restarts a service that runs from a deployment's `current` link, after that link has changed.
pub fn restart_after_switch(current: &Path) -> Result<()> {
    for manager in [Manager::User, Manager::System] {
        let runs_from_current = manager.read_record()?.is_some_and(|installed| installed.program.starts_with(current));
        // A service that the user has stopped stays stopped.
        if runs_from_current && manager.query_state()?.active != "inactive" {
            manager.restart().or_else(|error| manager.terminate_process().context(error))?;
            eprintln!("oldiron: the service is starting again, from this bundle");
        }
    }
    Ok(())
}

impl Service {
    pub fn run(&self) -> Result<ExitCode> {
        match self {
            Self::Install { system, flags } => {
                let is_under_sudo = env::var_os("SUDO_USER").is_some() && rustix::process::geteuid().is_root();
                install(if *system || is_under_sudo { Manager::System } else { Manager::User }, flags)
            }
            Self::Status { system } => {
                find_service(*system).and_then(|(manager, installed)| print_status(manager, &installed))
            }
            Self::Remove { system } => find_service(*system)
                .and_then(|(manager, installed)| remove(manager, &installed))
                .map(|()| ExitCode::SUCCESS),
        }
    }
}
