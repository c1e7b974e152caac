//! Follows a build by Nix's `internal-json` events: shows each step as it begins, and writes a plain log.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io::{BufRead, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use camino::Utf8Path;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Deserialize;
use serde_json::Value;

use super::store_path::get_derivation_name;

const LOG_TAIL_LINES: usize = 15;
// The enum values of Nix's `logging.hh`.
const LEVEL_ERROR: u32 = 0;
const LEVEL_INFO: u32 = 3;
const ACTIVITY_BUILD: u32 = 105;
const RESULT_BUILD_LOG_LINE: u32 = 101;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Event {
    Msg {
        level: u32,
        msg: String,
    },
    Start {
        #[serde(rename = "type")]
        kind: u32,
        level: u32,
        text: String,
        #[serde(default)]
        fields: Vec<Value>,
    },
    Result {
        #[serde(rename = "type")]
        kind: u32,
        fields: Vec<Value>,
    },
    #[serde(other)]
    Other,
}

fn get_first_string(fields: &[Value]) -> &str {
    fields.first().and_then(Value::as_str).unwrap_or_default()
}

#[derive(Default)]
pub struct Progress {
    started_builds: HashSet<String>,
    /// The first derivation that an error names.
    failed_derivation: Option<String>,
    /// Ends at that error. Later errors only name its dependents.
    log_tail: VecDeque<String>,
}

impl Progress {
    pub fn follow(events: impl BufRead, log: &Utf8Path, build_count: usize) -> Result<Self> {
        let (mut progress, mut log, start_time) = (Self::default(), File::create(log)?, Instant::now());
        let spinner =
            ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?);
        spinner.enable_steady_tick(Duration::from_millis(250));
        for line in events.split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            let event = line.strip_prefix("@nix ").and_then(|json| serde_json::from_str(json).ok());
            let event = event.unwrap_or(Event::Msg { level: LEVEL_INFO, msg: line });
            let text = match &event {
                Event::Start { kind: ACTIVITY_BUILD, text, fields, .. } => {
                    let derivation = get_first_string(fields);
                    // A remote build is announced twice.
                    if progress.started_builds.insert(derivation.into()) {
                        let (step, seconds) = (progress.started_builds.len(), start_time.elapsed().as_secs());
                        spinner.suspend(|| {
                            eprintln!("[{step}/{build_count}, {seconds} s] {}", get_derivation_name(derivation))
                        });
                    }
                    text
                }
                Event::Start { level: ..=LEVEL_INFO, text, .. } | Event::Msg { level: ..=LEVEL_INFO, msg: text } => {
                    text
                }
                Event::Result { kind: RESULT_BUILD_LOG_LINE, fields } => get_first_string(fields),
                _ => continue,
            };
            let text = console::strip_ansi_codes(text);
            for line in text.lines() {
                writeln!(log, "{line}")?;
                spinner.set_message(line.to_owned());
            }
            progress.update_log_tail(&text, matches!(event, Event::Msg { level: LEVEL_ERROR, .. }));
        }
        spinner.finish_and_clear();
        Ok(progress)
    }

    fn update_log_tail(&mut self, text: &str, is_error: bool) {
        if self.failed_derivation.is_none() {
            self.failed_derivation = text.split('\'').find(|part| is_error && part.ends_with(".drv")).map(String::from);
            self.log_tail.extend(text.lines().map(String::from));
            self.log_tail.drain(..self.log_tail.len().saturating_sub(LOG_TAIL_LINES));
        }
    }

    pub fn get_failed_build_name(&self) -> &str {
        self.failed_derivation.as_deref().map_or("Nix", get_derivation_name)
    }

    pub fn format_log_tail(&self) -> String {
        Vec::from(self.log_tail.clone()).join("\n")
    }
}
