//! The `oldiron` command.

mod cache;
mod cmake;
mod codegen;
mod commands;
mod dist;
mod embedded;
mod evidence;
mod fetch;
mod files;
mod gpu_env;
mod host;
mod lock;
mod nix;
mod patches;
mod plan;
mod planner;
mod process;
mod project;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use camino::Utf8PathBuf;
use clap::{CommandFactory, Parser, Subcommand};
use oldiron_fit::Fit;
use oldiron_fit::budget::MemoryBudget;
use oldiron_hardware::detect::Detect;
use oldiron_hardware::diagnose::Diagnose;

use crate::project::Project;

/// Build llama.cpp for an old AMD GPU, as one directory that runs there
#[derive(Parser)]
#[command(name = "oldiron", version)]
struct Cli {
    /// The checkout to use [default: the one that contains the current directory, or the copy built into this program]
    #[arg(long, global = true, env = "OLDIRON_PROJECT")]
    project: Option<Utf8PathBuf>,
    /// An additional Mesa or llama.cpp patch for plan, build or warm: a directory like those in patches/
    #[arg(long, global = true, value_name = "DIRECTORY")]
    patch: Vec<Utf8PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show what would be built for a host, and why
    Plan {
        /// A name in hosts/, or a host file
        host: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Report whether a model fits on a host's GPU, or suggest models that do
    Fit {
        /// A name in hosts/, or a host file
        host: String,
        #[command(flatten)]
        fit: Fit,
    },
    /// Write nix/generated/, the support table and the kernels' arch_info.h
    Generate {
        /// Write nothing, and fail if anything is out of date
        #[arg(long)]
        check: bool,
    },
    Evidence(commands::evidence::Evidence),
    Lock(commands::lock::UpdateLock),
    Fetch(commands::fetch::Fetch),
    /// Build a host's bundle into dist/
    Build(commands::build::Build),
    /// Build a host's bundle with these models' shaders precompiled
    Warm {
        #[command(flatten)]
        build: commands::build::Build,
        /// GGUF files, of which only the headers are read
        #[arg(required = true)]
        models: Vec<Utf8PathBuf>,
    },
    Deploy(commands::deploy::Deploy),
    Detect(Detect),
    Diagnose(Diagnose),
    /// Print a shell's completions
    Completions {
        /// The shell to print a completion script for
        shell: clap_complete::Shell,
    },
    /// Print the settings that builds need, for NIX_CONFIG
    #[command(hide = true)]
    NixConfig,
}

/// Returns the text for stdout.
fn run(cli: Cli) -> Result<String> {
    let accepts_patches = matches!(cli.command, Command::Plan { .. } | Command::Build(_) | Command::Warm { .. });
    ensure!(accepts_patches || cli.patch.is_empty(), "--patch is for plan, build and warm");
    let open_project = || {
        let mut project = Project::open(cli.project.as_deref())?;
        cli.patch.iter().try_for_each(|directory| patches::add_external(&mut project.patches, directory))?;
        Ok(project)
    };
    match cli.command {
        Command::Plan { host, json } => {
            let project = open_project()?;
            let plan = project.plan_host(&project.find_host_file(&host)?)?;
            return Ok(if json {
                serde_json::to_string_pretty(&plan)? + "\n"
            } else {
                commands::plan::format_plan(&plan)
            });
        }
        Command::Fit { host, fit } => {
            let project = open_project()?;
            let plan = project.plan_host(&project.find_host_file(&host)?)?;
            return fit.run(&MemoryBudget::from_plan(&plan.run), "bin/llama-cli");
        }
        Command::Generate { check } => commands::generate::run(&open_project()?, check)?,
        Command::Evidence(evidence) => evidence.run(&open_project()?)?,
        Command::Lock(update) => update.run(open_project()?)?,
        Command::Fetch(fetch) => fetch.run(&open_project()?)?,
        Command::Build(build) => return build.run(&open_project()?, &[]),
        Command::Warm { build, models } => return build.run(&open_project()?, &models),
        Command::Deploy(deploy) => deploy.run(open_project)?,
        Command::Detect(detect) => return detect.generate_host_file(),
        Command::Diagnose(diagnose) => return diagnose.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "oldiron", &mut script);
            return Ok(String::from_utf8(script)?);
        }
        Command::NixConfig => return nix::Nix::detect().map(|nix| nix.config),
    }
    Ok(String::new())
}

fn main() -> ExitCode {
    match run(Cli::parse()).and_then(|output| Ok(io::stdout().write_all(output.as_bytes())?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_undocumented(command: &clap::Command) -> Vec<String> {
        let arguments = command.get_arguments().filter(|argument| argument.get_help().is_none());
        let mut names = Vec::from_iter(arguments.map(|argument| format!("{command} {}", argument.get_id())));
        names.extend(command.get_about().is_none().then(|| command.to_string()));
        names.extend(command.get_subcommands().flat_map(list_undocumented));
        names
    }

    #[test]
    fn help_describes_every_command_and_argument() {
        Cli::command().debug_assert();
        assert_eq!(list_undocumented(&Cli::command()), [""; 0]);
    }

    #[test]
    fn a_nested_argument_without_help_is_detected() {
        let command = Cli::command().mut_subcommand("plan", |plan| plan.arg(clap::Arg::new("extra")));
        assert_eq!(list_undocumented(&command), ["plan extra"]);
    }
}
