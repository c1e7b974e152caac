//! A private llama-server, on loopback and behind a key that only this process knows.

use std::io::{BufRead, BufReader};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use oldiron_formats::results::{Completion, Request};
use oldiron_hardware::failure::{Cause, Failure, FailureClass};
use serde_json::{Value, json};

use crate::run::network;
use crate::run::settings::Run;
use crate::run::supervisor::SupervisedProcess;
use crate::verify::guard;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub enum Reply {
    Completion(Completion),
    /// The prompt is invalid, for example too long.
    Rejected(String),
}

pub struct Server {
    process: SupervisedProcess,
    url: String,
    key: String,
}

fn build_messages(request: &Request) -> Value {
    let message = |role: &str, content: &str| json!({ "role": role, "content": content });
    let system = request.system.as_deref().map(|text| message("system", text));
    let only_turn = request.messages.is_empty().then(|| message("user", &request.prompt));
    system.into_iter().chain(request.messages.iter().cloned()).chain(only_turn).collect()
}

impl Server {
    pub fn start(run: &Run<'_>) -> Result<Self> {
        let (port, key) = (network::find_free_port()?.to_string(), network::generate_api_key()?);
        let mut command = guard::create_command(run)?;
        command.args(["--host", "127.0.0.1", "--port", &port]).env("LLAMA_API_KEY", &key);
        let mut server = Self {
            process: SupervisedProcess::start(run.bundle, command)?,
            url: format!("http://127.0.0.1:{port}"),
            key,
        };
        while !network::is_healthy(&server.url) {
            let running =
                server.process.is_running().map_err(|failure| anyhow!("the server did not start {failure}"))?;
            ensure!(running, "the server ended before it was ready");
            thread::sleep(POLL_INTERVAL);
        }
        // Forwards the engine's offload notices, but not the rest of its log.
        server
            .process
            .read_log()
            .lines()
            .filter(|line| line.starts_with("oldiron:"))
            .for_each(|line| eprintln!("{line}"));
        Ok(server)
    }

    /// Sends each server-sent event to `events`, or the error response if there is no stream.
    fn stream_events(&self, endpoint: &str, body: Value, events: Sender<Value>) {
        let request = network::create_agent()
            .post(format!("{}{endpoint}", self.url))
            .header("Authorization", format!("Bearer {}", self.key));
        thread::spawn(move || -> Result<()> {
            let response = request.content_type("application/json").send(body.to_string())?;
            for line in BufReader::new(response.into_body().into_reader()).lines() {
                if let Ok(event) = serde_json::from_str(line?.trim_start_matches("data:")) {
                    events.send(event)?;
                }
            }
            Ok(())
        });
    }

    /// Attributes `error` to the prompt, unless the server's log shows a fatal failure.
    fn classify_error(&mut self, error: &Value) -> Result<Reply, Failure> {
        self.process.is_running()?;
        let is_fatal = |failure: &Failure| {
            matches!(failure.cause.class(), FailureClass::Gpu | FailureClass::Memory | FailureClass::Compiler)
        };
        match self.process.find_logged_failure().filter(is_fatal) {
            Some(failure) if error["code"] != 400 => Err(failure),
            _ => Ok(Reply::Rejected(error["message"].as_str().unwrap_or("the server rejects it").into())),
        }
    }

    pub fn send_request(&mut self, request: &Request, max_tokens: u32, raw: bool) -> Result<Reply, Failure> {
        let max_tokens = request.max_tokens.unwrap_or(max_tokens);
        let mut body = json!({ "stream": true, "return_progress": true, "max_tokens": max_tokens });
        let (endpoint, field, value) = match raw {
            true => ("/v1/completions", "prompt", json!(request.prompt)),
            false => ("/v1/chat/completions", "messages", build_messages(request)),
        };
        body[field] = value;
        let (sender, events) = mpsc::channel();
        self.stream_events(endpoint, body, sender);
        self.process.reset_stall_timer();

        let mut completion = Completion::default();
        while completion.finish_reason.is_empty() {
            let event: Value = match events.recv_timeout(POLL_INTERVAL) {
                Ok(event) => event,
                Err(RecvTimeoutError::Timeout) if self.process.is_running()? => continue,
                Err(_) => {
                    // Waits for the server to exit, because its log is more specific than a closed connection.
                    thread::sleep(POLL_INTERVAL * 10);
                    self.process.is_running()?;
                    return Err(Failure::new(
                        Cause::Failed,
                        "the server closed the connection before the completion had finished",
                    ));
                }
            };
            if let Some(error) = event.get("error") {
                return self.classify_error(error);
            }
            self.process.reset_stall_timer();
            let choice = &event["choices"][0];
            completion.text.extend(choice["text"].as_str().or(choice["delta"]["content"].as_str()));
            completion.reasoning.extend(choice["delta"]["reasoning_content"].as_str());
            completion.finish_reason.extend(choice["finish_reason"].as_str());
        }
        Ok(Reply::Completion(completion))
    }
}
