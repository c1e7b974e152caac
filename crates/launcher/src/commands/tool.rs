//! Replaces this process with one of llama.cpp's programs, so that its signals and exit status are
//! the program's own.

use std::convert::Infallible;
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use crate::commands::service::startup;
use crate::run::run_limit;
use crate::run::settings::Run;
use crate::state::bundle::Bundle;
use crate::state::variables::UNCHECKED;
use crate::verify::guard;

pub fn start(bundle: &Bundle, program: &str, arguments: &[OsString], unchecked: bool) -> Result<Infallible> {
    let resolve_run = || Run::resolve(bundle, program, arguments).map_err(guard::as_refusal);
    let is_service = bundle.variables.is_service;
    if is_service {
        // The settings are resolved again afterwards, because the defaults depend on the GPU and the model.
        startup::wait_for_resources(&resolve_run()?);
    }
    let mut run = resolve_run()?;
    let unchecked = unchecked || bundle.variables.is_unchecked;
    if run.has_remote_models() {
        if !unchecked {
            // Checked first, so that a refusal does not follow a download of gigabytes.
            guard::check_preconditions(&run)?;
        }
        run = if is_service { startup::download_models(&run)? } else { run.download_models()? };
    }
    let mut command = if unchecked { run.create_command() } else { guard::create_command(&run)? }.into_command();
    if unchecked {
        command.envs(env::var_os("LD_PRELOAD").map(|libraries| ("LD_PRELOAD", libraries)));
        // A router starts its children through the launcher.
        command.env(UNCHECKED, "1");
    }
    if run.uses_gpu() {
        run_limit::warn_if_near(bundle);
    }
    Err(command.exec())
        .with_context(|| format!("cannot start {} (on NixOS, use `nix run`)", command.get_program().display()))
}
