//! The mock's side of `oldiron_protocol`: it reads the configuration and sends events.

use std::env;
use std::process::{Command, Stdio, exit};
use std::sync::LazyLock;

use oldiron_protocol::{CONFIG_VARIABLE, EngineConfig, Event, exit_code};
use oldiron_tests::mock::append_line;
use serde_json::Value;

pub static CONFIG: LazyLock<EngineConfig> = LazyLock::new(|| {
    serde_json::from_str(env::var(CONFIG_VARIABLE).as_deref().unwrap_or("{}")).unwrap_or_else(|error| {
        eprintln!("{CONFIG_VARIABLE} is invalid: {error}");
        exit(exit_code::USAGE.into())
    })
});

/// Returns `field=VALUE` for each field that is not null, including those of nested objects.
pub fn format_fields(object: &Value) -> Vec<String> {
    let format_field = |(name, value): (&String, &Value)| match value {
        Value::Null => Vec::new(),
        Value::Object(_) => format_fields(value),
        Value::String(text) => vec![format!("{name}={text}")],
        _ => vec![format!("{name}={value}")],
    };
    object.as_object().into_iter().flatten().flat_map(format_field).collect()
}

pub fn record_event(event: &Event) {
    if let Some(file) = &CONFIG.events_file {
        append_line(&file.0, &event.to_json());
    }
}

pub fn send_event(event: &Event) {
    if let Some(launcher) = &CONFIG.launcher {
        Command::new(&launcher.0).args(["internal", "event", &event.to_json()]).stdin(Stdio::null()).status().unwrap();
    }
}
