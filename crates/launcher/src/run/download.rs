//! Downloads the models that a run names by repository or URL before the run starts, so that the guard and the
//! memory defaults see the files that llama.cpp will load.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use anyhow::{Context, Result};
use oldiron_hardware::failure::{Cause, Failure};
use oldiron_protocol::report::DownloadReport;
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::run::environment::Environment;
use crate::run::programs::Parser;
use crate::run::user_options::{Downloads, MODEL, UserOptions};
use crate::run::{bench_flags, exit_status, supervisor};

/// Has no stall timeout, because llama.cpp's downloader has its own timeouts and retries.
fn run_downloader(environment: &Environment, example: &str, arguments: &[OsString]) -> Result<DownloadReport> {
    let result_file = supervisor::create_memory_file()?;
    let result_path = supervisor::get_proc_path(&result_file);
    let mut command = environment.create_engine_command("probe-settings");
    command.args(["--download", &result_path, example]).args(arguments).disable_vulkan();
    let mut command = command.into_command();
    // llama.cpp draws its progress block on standard output, which belongs to the tool's text or to our JSON.
    command.stdin(Stdio::null()).stdout(io::stderr()).stderr(Stdio::piped());
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    let mut child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;

    let mut log = String::new();
    for line in BufReader::new(child.stderr.take().expect("stderr is piped")).split(b'\n') {
        let line = format!("{}\n", String::from_utf8_lossy(&line?));
        // A full disk under standard error must not end the download.
        let _ = io::stderr().write_all(line.as_bytes());
        log += &line;
    }
    let status = child.wait()?;
    if !status.success() {
        return Err(exit_status::classify_exit(status, &log, false).into());
    }
    serde_json::from_slice(&fs::read(result_path)?).context("llama.cpp's downloader gave no result")
}

fn create_not_found_failure(name: &str) -> Failure {
    Failure::new(Cause::ModelNotFound, format!("llama.cpp has found no model for `{name}`"))
}

fn download_for_tool(
    environment: &Environment,
    example: &str,
    arguments: &[OsString],
    user_options: &UserOptions,
) -> Result<Downloads> {
    let DownloadReport { model, draft, projector, is_preset, resolves_offline } =
        run_downloader(environment, example, arguments)?;
    let files = [
        (&user_options.remote_model, &model),
        (&user_options.remote_draft, &draft),
        (&user_options.remote_projector, &projector),
    ];
    if let Some((name, _)) = files.iter().find(|(name, path)| !is_preset && !name.is_empty() && path.is_none()) {
        return Err(create_not_found_failure(name).into());
    }
    Ok(Downloads { models: Vec::from_iter(model), draft, projector, resolves_offline })
}

fn download_for_bench(environment: &Environment, user_options: &UserOptions) -> Result<Downloads> {
    let mut downloads = Downloads { resolves_offline: true, ..Downloads::default() };
    for (repository, arguments) in bench_flags::list_downloads(user_options) {
        let paths = run_downloader(environment, "bench", &arguments)?;
        downloads.models.push(paths.model.ok_or_else(|| create_not_found_failure(repository))?);
        downloads.resolves_offline &= paths.resolves_offline;
    }
    Ok(downloads)
}

/// Whether the program loads a model, and one of its files is named by a repository or a URL.
pub fn is_required(user_options: &UserOptions) -> bool {
    // A router has no main model. Each of its children downloads its own draft and projector.
    let has_main_model = user_options.get(MODEL).is_some_and(|path| !path.is_empty());
    let has_other_remote_file = !user_options.remote_draft.is_empty() || !user_options.remote_projector.is_empty();
    user_options.loads_models() && (!user_options.remote_model.is_empty() || has_main_model && has_other_remote_file)
}

pub fn download_models(
    environment: &Environment,
    parser: &Parser,
    arguments: &[OsString],
    user_options: &UserOptions,
) -> Result<Downloads> {
    match parser {
        Parser::Common { example } => download_for_tool(environment, example, arguments, user_options),
        Parser::Bench => download_for_bench(environment, user_options),
        Parser::Worker | Parser::None => Ok(Downloads::default()),
    }
}
