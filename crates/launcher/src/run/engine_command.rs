//! One start of the engine: a command line and its `EngineConfig`.

use std::ffi::OsStr;
use std::process::Command;

use oldiron_protocol::{CONFIG_VARIABLE, EngineConfig};

/// Only `into_command` gives a `Command`, so the engine cannot start without its configuration.
pub struct EngineCommand {
    command: Command,
    pub config: EngineConfig,
}

impl EngineCommand {
    pub fn new(command: Command, config: EngineConfig) -> Self {
        Self { command, config }
    }

    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    pub fn args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.command.args(arguments);
        self
    }

    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.command.env(name, value);
        self
    }

    pub fn disable_vulkan(&mut self) -> &mut Self {
        self.env("GGML_DISABLE_VULKAN", "1")
    }

    pub fn into_command(mut self) -> Command {
        self.command.env(CONFIG_VARIABLE, self.config.to_json());
        self.command
    }
}
