//! Records a call, and performs the actions of the rules that match it.

use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::time::Duration;
use std::{env, fs, thread};

use oldiron_protocol::Event;
use oldiron_tests::mock::{Action, CALLS_FILE, DIRECTORY_VARIABLE, RULES_FILE, Rule, append_line, has_words};
use oldiron_tests::{GPU_FAULT, wait_until};

use crate::config::{CONFIG, format_fields, record_event, send_event};

const RECORDED_PREFIXES: [&str; 4] = ["LLAMA_ARG_", "GGML_", "RADV_", "ACO_"];

pub struct Call {
    pub actions: Vec<Action>,
}

fn add_work(runs: f64) {
    let file = &CONFIG.work_counter_file.as_ref().unwrap().0;
    let per_run = CONFIG.work_per_run;
    let before = fs::read(file).map_or(0, |bytes| u64::from_le_bytes(bytes.try_into().unwrap()));
    let after = before + (runs * per_run as f64) as u64;
    fs::write(file, after.to_le_bytes()).unwrap();
    if after / per_run > before / per_run {
        send_event(&Event::RunCounted);
    }
}

fn raise_fault(cause: &str) -> ! {
    let event = Event::Fault { cause: cause.into(), detail: "injected by the test".into() };
    record_event(&event);
    send_event(&event);
    exit(GPU_FAULT)
}

fn perform(action: &Action, directory: &Path) {
    match action {
        Action::Work(runs) => add_work(*runs),
        Action::RecordDispatch(line) => append_line(&CONFIG.dispatch_record_file.as_ref().unwrap().0, line),
        Action::Fault(cause) => raise_fault(cause),
        Action::Exit { status, log } => {
            eprintln!("{log}");
            exit(*status);
        }
        Action::SignalParent(signal) => {
            Command::new("sh").args(["-c", &format!("kill -{signal} {}", parent_id())]).status().unwrap();
            wait_until(|| false);
        }
        Action::WaitFor(file) => wait_until(|| directory.join(file).exists()),
        Action::CompileShaders(count) => (0..*count).for_each(|_| {
            record_event(&Event::CompileStarted);
            thread::sleep(Duration::from_millis(200));
            record_event(&Event::CompileFinished);
        }),
        Action::Hang => wait_until(|| false),
        // These only change the output.
        Action::Miscompute { .. } | Action::Print(_) | Action::Speed(_) | Action::Reject { .. } => {}
    }
}

impl Call {
    pub fn record(arguments: &[String]) -> Self {
        let Some(directory) = env::var_os(DIRECTORY_VARIABLE).map(PathBuf::from) else {
            return Self { actions: Vec::new() };
        };
        let get_base_name = |word: &String| word.rsplit('/').next().unwrap_or(word).replace('\n', " ");
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let variables = variables.filter(|(name, _)| RECORDED_PREFIXES.iter().any(|start| name.starts_with(start)));
        let mut words = Vec::from_iter(arguments.iter().map(get_base_name));
        words.extend(variables.map(|(name, value)| format!("{name}={value}")));
        words.extend(format_fields(&serde_json::json!(*CONFIG)));
        let line = words.join(" ");
        append_line(&directory.join(CALLS_FILE), &line);

        let rules = fs::read_to_string(directory.join(RULES_FILE)).unwrap_or_default();
        let rules = rules.lines().filter_map(|rule| serde_json::from_str::<Rule>(rule).ok());
        let actions: Vec<Action> = rules.filter(|rule| has_words(&line, &rule.words)).map(|rule| rule.action).collect();
        actions.iter().for_each(|action| perform(action, &directory));
        Self { actions }
    }

    /// The text of the last matching `Print` action.
    pub fn get_output_override(&self) -> Option<&str> {
        self.actions
            .iter()
            .rev()
            .find_map(|action| if let Action::Print(text) = action { Some(text.as_str()) } else { None })
    }
}
