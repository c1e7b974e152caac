//! `bin/emulate`: runs a command with the emulator preloaded.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};
use clap::Parser;
use oldiron_emulator::fault_injection::FaultInjection;
use oldiron_emulator::profile::Profile;
use oldiron_emulator::settings::VARIABLE_PREFIX;

/// The emulator forwards the calls that it does not handle to the shim.
const LIBRARIES: [&str; 2] = ["lib/liboldiron_emulator.so", "lib/libamdgpu_noop_drm_shim.so"];
const VARIABLES_PATH: &str = "share/variables.json";

/// Run a command on an emulated Radeon
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Write instruction counts and time estimates to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Print a profile as a table, and run nothing
    #[arg(long, value_name = "FILE", exclusive = true)]
    show: Option<PathBuf>,
    /// Seed for the order of waves, and for the poison values in uninitialized registers and memory
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
    /// Inject timeout, reset, hang, vm-fault or wrong at a process's Nth submission or after N seconds: timeout@20,
    /// wrong@1.5s
    #[arg(long, value_name = "KIND@WHEN", value_parser = |text: &str| text.parse::<FaultInjection>().map(|_| text.to_owned()))]
    fault: Option<String>,
    /// Inject the fault only into the GPU with this index, counted from 0
    #[arg(long, value_name = "NUMBER", requires = "fault")]
    faulty_gpu: Option<u64>,
    /// Do not execute a process's first N submissions, to profile only the later ones
    #[arg(long, value_name = "N")]
    skip: Option<u64>,
    /// The program to run, and its arguments
    #[arg(required_unless_present = "show", trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(path) = &arguments.show {
        let profile = Profile::read(path).with_context(|| format!("cannot read the profile {}", path.display()))?;
        return Ok(io::Write::write_all(&mut io::stdout(), profile.to_string().as_bytes())?);
    }
    let root = env::current_exe()?
        .ancestors()
        .nth(2)
        .context("emulate must be in the bin directory of its package")?
        .to_owned();
    anyhow::ensure!(
        !root.to_string_lossy().contains([' ', ':']),
        "LD_PRELOAD cannot hold the path {}, which contains a space or a colon",
        root.display()
    );
    let variables = fs::read(root.join(VARIABLES_PATH)).with_context(|| format!("cannot read {VARIABLES_PATH}"))?;
    let variables: BTreeMap<String, String> = serde_json::from_slice(&variables)?;

    let profile = arguments.profile.map(std::path::absolute).transpose()?;
    if let Some(path) = &profile {
        let empty = Profile::new(envy::prefixed(VARIABLE_PREFIX).from_iter(variables.clone())?);
        fs::write(path, serde_json::to_vec_pretty(&empty)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let format_number = |value: Option<u64>| value.map(|value| value.to_string().into());
    let options: [(&str, Option<OsString>); 5] = [
        ("PROFILE", profile.map(Into::into)),
        ("SEED", format_number(arguments.seed)),
        ("FAULT", arguments.fault.map(Into::into)),
        ("FAULTY_GPU", format_number(arguments.faulty_gpu)),
        ("SKIP", format_number(arguments.skip)),
    ];
    let inherited = env::var_os("LD_PRELOAD").map(PathBuf::from);
    let preloads = env::join_paths(LIBRARIES.iter().map(|library| root.join(library)).chain(inherited))?;
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).envs(variables).env("LD_PRELOAD", preloads);
    command.envs(options.into_iter().filter_map(|(name, value)| Some((format!("{VARIABLE_PREFIX}{name}"), value?))));
    // This makes llama.cpp pass its pipelines' names to Vulkan.
    command.env("GGML_VK_DEBUG_MARKERS", "1");
    Err(command.exec()).with_context(|| format!("cannot start {}", arguments.command[0].display()))
}
