//! One static program under several names: `ironctl` and each `llama-*` entry point.
//!
//! Its directories depend one way: `commands` on `verify` on `run` on `state`.

mod commands;
mod run;
mod state;
mod verify;

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use oldiron_hardware::failure::Failure;
use oldiron_protocol::exit_code::REFUSED;

use crate::commands::{cli, tool};
use crate::run::programs;
use crate::state::bundle::Bundle;
use crate::verify::guard::Refusal;

fn run() -> Result<ExitCode> {
    // The file's name, not argv[0], so that a link with another name still works.
    let program = env::current_exe()?;
    match program.file_name().and_then(|name| name.to_str()).and_then(|name| programs::find_program(name).ok()) {
        Some(program) => {
            let arguments: Vec<_> = env::args_os().skip(1).collect();
            tool::start(&Bundle::find()?, &program.name, &arguments, false).map(|never| match never {})
        }
        None => cli::run(),
    }
}

fn main() -> ExitCode {
    // Rust ignores this signal, and would panic at the next line printed into a closed pipe.
    // SAFETY: it installs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    run().unwrap_or_else(|error| {
        eprintln!(
            "oldiron: {}{error:#}",
            if error.chain().next().is_some_and(|first| first.is::<Failure>()) { "failed " } else { "" }
        );
        if error.is::<Refusal>() { ExitCode::from(REFUSED) } else { ExitCode::FAILURE }
    })
}
