//! `ironctl`'s command line.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;
use clap::{CommandFactory, Parser};
use oldiron_fit::Fit;
use oldiron_formats::manifest::{self, Manifest};
use oldiron_hardware::detect::Detect;
use oldiron_hardware::diagnose::Diagnose;

use crate::commands::output::{get_exit_code, print_json};
use crate::commands::{batch, bench, doctor, install, internal, pool, report, service, tool, tune, warm};
use crate::run::memory;
use crate::run::settings::Run;
use crate::state::bundle::Bundle;
use crate::verify::check;
use crate::verify::self_test::Depth;

/// Check, tune and run this bundle on its machine
#[derive(Parser)]
#[command(name = "ironctl", version)]
enum Command {
    /// Test that the bundle computes correct results on this GPU
    Check {
        /// Also compare this model's generated text with the CPU's
        #[arg(long, short)]
        model: Option<PathBuf>,
        /// Stop once the device is found
        #[arg(long, conflicts_with = "model")]
        device_only: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// llama-server's flags, to check under them. They may name the model, as -hf does
        #[arg(last = true)]
        flags: Vec<OsString>,
    },
    /// Diagnose this machine's GPU, kernel and C library
    Doctor {
        /// Read sys/, dev/, proc/ and etc/ under this directory
        #[arg(long, default_value = "/")]
        root: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    Diagnose(Diagnose),
    /// Print a bug report, with user names, host names and paths redacted
    Report {
        /// The model that reproduces the problem
        #[arg(long, short)]
        model: Option<PathBuf>,
        /// llama-server's flags that reproduce the problem
        #[arg(last = true)]
        flags: Vec<OsString>,
    },
    Fit(Fit),
    #[command(subcommand)]
    Service(service::Service),
    Pool(pool::Pool),
    Batch(batch::Batch),
    /// Compile a model's shaders now, so that its first use does not wait for them
    Warm {
        /// GGUF files. A vision or audio encoder follows its model
        #[arg(required_unless_present = "flags")]
        models: Vec<PathBuf>,
        /// llama-server's flags, to warm for them. They may name the model, as -hf does
        #[arg(last = true)]
        flags: Vec<OsString>,
    },
    Bench(bench::Bench),
    Tune(tune::Tune),
    /// Run a bundled tool
    Run {
        /// Skip every guard, and keep LD_PRELOAD
        #[arg(long)]
        unchecked: bool,
        /// The tool, then its own arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "TOOL")]
        command: Vec<OsString>,
    },
    Detect(Detect),
    /// Print a shell's completions
    Completions {
        /// The shell that will load them
        shell: clap_complete::Shell,
    },
    /// The entry points for the engine and for `ironctl pool`
    #[command(hide = true, subcommand)]
    Internal(internal::Internal),
    /// Write a new bundle's manifest
    #[command(hide = true)]
    Seal {
        /// The bundle's directory
        bundle: Utf8PathBuf,
        /// The JSON file of the run plan
        plan: PathBuf,
    },
    /// The target's half of `oldiron deploy`
    #[command(hide = true)]
    Install {
        /// The bundle to switch to
        what: install::Install,
    },
}

pub fn run() -> Result<ExitCode> {
    match Command::parse() {
        Command::Check { model, device_only, json, flags } => {
            let depth = if device_only { Depth::Device } else { Depth::Full };
            let bundle = Bundle::find()?;
            let run = match depth {
                Depth::Device => Run::for_model(&bundle, &bundle.settings, None, &flags)?,
                _ => Run::resolve_with_downloads(&bundle, model.as_deref(), &flags)?,
            };
            let check = check::run(&run, depth, !json)?;
            if json {
                print_json(&check)?;
            }
            return Ok(get_exit_code(check.passed));
        }
        Command::Doctor { root, json } => return doctor::run(&Bundle::find()?, &root, json),
        Command::Diagnose(diagnose) => io::stdout().write_all(diagnose.run()?.as_bytes())?,
        Command::Report { model, flags } => print_json(&report::collect(&Bundle::find()?, model.as_deref(), &flags)?)?,
        Command::Fit(fit) => {
            // Uses argv[0], so that the printed command can be pasted.
            let program = PathBuf::from(std::env::args_os().next().unwrap_or_default()).with_file_name("llama-cli");
            print!("{}", fit.run(&memory::read_budget(Bundle::find()?.plan()), &program.to_string_lossy())?);
        }
        Command::Service(service) => return service.run(),
        Command::Pool(pool) => return pool.run(&Bundle::find()?),
        Command::Batch(batch) => return batch.run(&Bundle::find()?),
        Command::Warm { models, flags } => warm::run(&Bundle::find()?, &models, &flags)?,
        Command::Bench(bench) => bench.run(&Bundle::find()?)?,
        Command::Tune(tune) => return tune.run(&Bundle::find()?),
        Command::Run { unchecked, mut command } => {
            let tool = command.remove(0).to_string_lossy().into_owned();
            tool::start(&Bundle::find()?, &tool, &command, unchecked)?;
        }
        Command::Internal(internal) => return internal.run(),
        Command::Detect(detect) => print!("{}", detect.generate_host_file()?),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Command::command(), "ironctl", &mut io::stdout());
        }
        Command::Seal { bundle, plan } => {
            let sealed = Manifest::from_directory(&bundle, serde_json::from_slice(&fs::read(plan)?)?)?;
            fs::write(bundle.join(manifest::FILE), serde_json::to_string_pretty(&sealed)? + "\n")?;
        }
        Command::Install { what } => what.run()?,
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_undescribed(command: &clap::Command, path: &str) -> Vec<String> {
        let mut undescribed = Vec::from_iter(command.get_about().is_none().then(|| path.to_owned()));
        let arguments = command.get_arguments().filter(|argument| argument.get_help().is_none());
        undescribed.extend(arguments.map(|argument| format!("{path} {}", argument.get_id())));
        for subcommand in command.get_subcommands() {
            undescribed.extend(list_undescribed(subcommand, &format!("{path} {}", subcommand.get_name())));
        }
        undescribed
    }

    #[test]
    fn help_describes_every_command_and_argument() {
        assert_eq!(list_undescribed(&Command::command(), "ironctl"), [""; 0]);
    }
}
