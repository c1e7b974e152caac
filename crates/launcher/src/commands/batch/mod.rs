//! `ironctl batch`: a file of prompts through one server, in a way that survives a wedged GPU.

mod input_files;
mod prompts;
mod provenance;
mod results;
mod retry_tracker;
mod server;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use oldiron_hardware::failure::{Cause, Failure, FailureClass};
use oldiron_protocol::exit_code;

use self::prompts::{Format, Prompt};
use self::provenance::Provenance;
use self::results::Results;
use self::retry_tracker::RetryTracker;
use self::server::{Reply, Server};
use crate::commands::output;
use crate::run::settings::Run;
use crate::run::{model, run_limit};
use crate::state::bundle::Bundle;

/// After this many consecutive server crashes, the cause is assumed not to be the prompts.
const MAX_CONSECUTIVE_CRASHES: usize = 3;

/// Run a file of prompts, saving each result; run it again to resume
#[derive(Debug, clap::Args)]
pub struct Batch {
    /// One prompt to a line, JSON, or CSV with a `prompt` column; - for standard input
    prompts: PathBuf,
    /// The model's GGUF file
    #[arg(long, short)]
    model: PathBuf,
    /// Where results go, as JSON lines; - for standard output [default: PROMPTS.results.jsonl]
    #[arg(long, short)]
    output: Option<PathBuf>,
    /// The prompt file's format [default: detected from its name and its first lines]
    #[arg(long)]
    format: Option<Format>,
    /// The maximum number of tokens to generate for a prompt that has no max_tokens
    #[arg(long, short = 'n', default_value_t = 512)]
    max_tokens: u32,
    /// Continue each prompt as plain text, without the model's chat template
    #[arg(long)]
    raw: bool,
    /// Flags for llama-server
    #[arg(last = true)]
    server_flags: Vec<OsString>,
}

fn resolve_dash<'a>(path: &'a Path, stream: &'static str) -> &'a Path {
    if path == Path::new("-") { Path::new(stream) } else { path }
}

impl Batch {
    fn read_prompts(&self) -> Result<Vec<Prompt>> {
        let prompts = prompts::read(resolve_dash(&self.prompts, "/dev/stdin"), self.format)?;
        let is_chat = |prompt: &&Prompt| prompt.request.system.is_some() || !prompt.request.messages.is_empty();
        if let Some(Prompt { line, .. }) = prompts.iter().find(is_chat).filter(|_| self.raw) {
            bail!(
                "{}, line {line}: `system` and `messages` need the chat template: drop --raw",
                self.prompts.display()
            );
        }
        Ok(prompts)
    }

    fn get_output_path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.output {
            return Ok(resolve_dash(path, "/dev/stdout").into());
        }
        let is_named = self.prompts.is_file() && !self.prompts.starts_with("/dev/stdin");
        ensure!(is_named, "the prompts come from no file, so name the results with --output");
        Ok(self.prompts.with_extension("results.jsonl"))
    }

    pub fn run(&self, bundle: &Bundle) -> Result<ExitCode> {
        let prompts = self.read_prompts()?;
        let output = self.get_output_path()?;
        model::require_model(&self.model)?;
        // The server reports progress once a batch, and a long prompt must not look like a stall.
        let arguments =
            [model::build_arguments(&self.model, &["-np", "1", "-b", "512"]), self.server_flags.clone()].concat();
        let run = Run::resolve(bundle, "llama-server", &arguments)?.download_models()?;
        let mut results = Results::open(&output, Provenance::from_run(&run, self.max_tokens, self.raw)?)?;
        let mut pending = results.list_pending(&prompts);
        let retries = RetryTracker::load(&bundle.records.writable, &output);
        pending.sort_by_cached_key(|prompt| retries.is_deferred(prompt));

        let completed_count = prompts.len() - pending.len();
        let mut runner =
            BatchRunner { batch: self, run, server: None, results, retries, completed_count, crash_count: 0 };
        let stop = runner.process_prompts(&pending)?;
        let BatchRunner { results, completed_count, .. } = runner;
        let summary = format!("{completed_count} of {} prompts are answered in {}", prompts.len(), output.display());
        if results.is_standard_output() {
            eprintln!("{summary}")
        } else {
            println!("{summary}")
        }
        if let Some(failure) = stop {
            let next = if results.can_resume() {
                "The same command resumes the batch."
            } else {
                "Only a batch that writes to a file can be resumed."
            };
            eprintln!("oldiron: stopped {failure}\n  {next}");
            return Ok(ExitCode::from(exit_code::REBOOT_REQUIRED));
        }
        Ok(output::get_exit_code(completed_count == prompts.len()))
    }
}

struct BatchRunner<'a> {
    batch: &'a Batch,
    run: Run<'a>,
    /// Started when a prompt needs it.
    server: Option<Server>,
    results: Results,
    retries: RetryTracker,
    completed_count: usize,
    /// The number of consecutive prompts that have crashed the server.
    crash_count: usize,
}

impl BatchRunner<'_> {
    /// Returns the reason for stopping early, if there is one.
    fn process_prompts(&mut self, pending: &[&Prompt]) -> Result<Option<Failure>> {
        for prompt in pending {
            let limit = run_limit::check_reached(self.run.bundle).filter(|_| self.run.uses_gpu());
            if let Some(failure) = limit.map_or_else(|| self.process_prompt(prompt), |limit| Ok(Some(limit)))? {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// Each server loads the files again, and they may have been replaced since the batch started.
    fn start_server(&self) -> Result<Server> {
        let server = Server::start(&self.run)?;
        let current = Provenance::from_run(&self.run, self.batch.max_tokens, self.batch.raw)?;
        ensure!(
            current.params == *self.results.get_params(),
            "the model or another file of the server's has changed while the batch ran, so the batch stops.\n  \
            Restore it, or choose another --output."
        );
        Ok(server)
    }

    fn process_prompt(&mut self, prompt: &Prompt) -> Result<Option<Failure>> {
        let mut server = self.server.take().map_or_else(|| self.start_server(), Ok)?;
        let was_deferred = self.retries.is_deferred(prompt);
        self.retries.record_attempt(prompt);
        match server.send_request(&prompt.request, self.batch.max_tokens, self.batch.raw) {
            Ok(Reply::Completion(completion)) => {
                self.retries.clear_attempts(prompt);
                self.results.append(prompt, completion)?;
                (self.completed_count, self.crash_count) = (self.completed_count + 1, 0);
                eprintln!("line {} is answered", prompt.line);
            }
            Ok(Reply::Rejected(reason)) => {
                self.retries.clear_attempts(prompt);
                self.report_skipped(prompt, &reason);
            }
            Err(failure) => return Ok(self.handle_server_failure(prompt, failure, was_deferred)),
        }
        self.server = Some(server);
        Ok(None)
    }

    fn report_skipped(&self, prompt: &Prompt, reason: &str) {
        eprintln!("oldiron: {}, line {}: {reason}", self.batch.prompts.display(), prompt.line);
    }

    /// A crash is attributed to the prompt immediately, and a GPU fault only on the prompt's second attempt.
    fn handle_server_failure(&mut self, prompt: &Prompt, failure: Failure, was_deferred: bool) -> Option<Failure> {
        if matches!(failure.cause.class(), FailureClass::Gpu | FailureClass::Output)
            || failure.cause == Cause::CompilerHang
        {
            self.run.bundle.boot.invalidate_self_tests();
            if !self.retries.is_deferred(prompt) {
                return Some(failure);
            }
        }
        self.retries.defer(prompt);
        self.crash_count += usize::from(!was_deferred);
        if self.crash_count >= MAX_CONSECUTIVE_CRASHES {
            return Some(failure);
        }
        self.report_skipped(prompt, &format!("the server failed {failure}"));
        None
    }
}
