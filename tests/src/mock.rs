//! Lets a test inject behavior into the mock engine, and inspect its calls.
//!
//! Each start of the engine, and each request to its server, is a call: a line of words. They are the
//! arguments, or `request` and the prompt, and then `NAME=VALUE` for each variable that concerns
//! llama.cpp or the driver, and `field=VALUE` for each field of the `EngineConfig` that is not null. A path shows as its last part.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::{CommandExt, Outcome, Target};

/// The variable that names the directory of the two files below.
pub const DIRECTORY_VARIABLE: &str = "MOCK_ENGINE_DIRECTORY";
pub const CALLS_FILE: &str = "mock-calls";
pub const RULES_FILE: &str = "mock-rules";

/// A behavior that a rule injects into the mock engine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// Adds this relative error to one case, or to an embedding: 0.4 is 40%.
    Miscompute {
        case: String,
        error: f64,
    },
    /// Prints this instead of its report. A server sends it as the completion.
    Print(String),
    /// Appends this line to the dispatch record, as the engine's graph verifier does.
    RecordDispatch(String),
    /// Reports this many tokens per second.
    Speed(f64),
    /// Adds this many long runs to the work counter.
    Work(f64),
    /// The server answers the request with an error.
    Reject {
        status: u16,
        message: String,
    },
    /// Logs a line and exits.
    Exit {
        status: i32,
        log: String,
    },
    /// Reports a GPU fault with this cause, as the engine does.
    Fault(String),
    /// Sends this signal, such as `KILL`, to the program that started it, and then hangs.
    SignalParent(String),
    /// Blocks until this file exists in the target's directory.
    WaitFor(String),
    /// Compiles this many shaders, in 200 ms each.
    CompileShaders(u32),
    Hang,
}

#[derive(Serialize, Deserialize)]
pub struct Rule {
    /// The rule matches a call that has all of these words.
    pub words: String,
    pub action: Action,
}

pub fn has_words(call: &str, words: &str) -> bool {
    words.split_whitespace().all(|word| call.split_whitespace().any(|it| it == word))
}

pub fn append_line(file: &Path, line: &str) {
    let mut file = fs::File::options().create(true).append(true).open(file).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

impl Target {
    /// The rule takes effect immediately, even in a running engine.
    pub fn add_mock_rule(&self, words: &str, action: Action) {
        append_line(&self.path(RULES_FILE), &serde_json::to_string(&Rule { words: words.into(), action }).unwrap());
    }

    pub fn clear_mock_rules(&self) {
        self.write(RULES_FILE, "");
    }

    /// The calls so far that have all of these words.
    pub fn list_calls(&self, words: &str) -> Vec<String> {
        self.read(CALLS_FILE).lines().filter(|call| has_words(call, words)).map(Into::into).collect()
    }

    /// Makes a real engine record the arguments of its calls, as the mock engine does.
    pub fn record_engine_calls(&self) {
        self.wrap_engine(&format!(r#"echo "$*" >> "${DIRECTORY_VARIABLE}/{CALLS_FILE}""#));
    }

    /// Each self-test starts by listing the devices.
    pub fn count_self_tests(&self) -> usize {
        self.list_calls("probe-devices").len()
    }

    /// Asserts that `command` succeeds on the pass of an earlier self-test, and runs none itself.
    #[track_caller]
    pub fn assert_uses_cached_pass(&self, command: &mut Command) -> Outcome {
        let count_before = self.count_self_tests();
        assert!(count_before > 0, "no earlier self-test was recorded");
        let outcome = command.assert_success();
        assert_eq!(self.count_self_tests(), count_before, "the self-test ran again: {outcome:#?}");
        outcome
    }

    /// The value of `variable` in the last call that has all of `words`. Panics if there is no such call.
    #[track_caller]
    pub fn get_call_variable(&self, words: &str, variable: &str) -> Option<String> {
        let call = self.list_calls(words).pop().unwrap_or_else(|| panic!("no engine call has the words {words:?}"));
        call.split_whitespace().find_map(|word| word.strip_prefix(variable)?.strip_prefix('=')).map(Into::into)
    }
}
