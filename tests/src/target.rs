//! A temporary home directory in which a test runs a bundle.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use oldiron_protocol::CONFIG_VARIABLE;
use serde_json::Value;
use tempfile::TempDir;

use crate::mock;
use crate::process::{CommandExt, copy_tree};

/// A user's home on a target, with a copy of a bundle in a path that has a space.
pub struct Target {
    home: TempDir,
    /// The path that replaces `SMOL` in a command line.
    pub model: PathBuf,
}

impl Target {
    pub fn empty() -> Self {
        Self { home: TempDir::new().unwrap(), model: PathBuf::new() }
    }

    pub fn with_copy_of(bundle: &Path, model: PathBuf) -> Self {
        let target = Self { model, ..Self::empty() };
        copy_tree(bundle, &target.bundle(""));
        target.write("kernel.log", "");
        target
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn bundle(&self, name: &str) -> PathBuf {
        self.path("my bundle").join(name)
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn program(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(self.home.path());
        command.env("XDG_CACHE_HOME", self.path("cache")).env("XDG_STATE_HOME", self.path("state"));
        command.env("XDG_CONFIG_HOME", self.path("config")).env(mock::DIRECTORY_VARIABLE, self.home.path());
        command
            .env("OLDIRON_BOOT_ID", self.home.path().file_name().unwrap())
            .env("OLDIRON_KERNEL_LOG", self.path("kernel.log"));
        command
    }

    /// Creates a command from the bundle's `bin`. `TINY` and `SMOL` are replaced with the paths of the two models.
    pub fn command(&self, line: &str) -> Command {
        let mut arguments = line.split_whitespace();
        let mut command = self.program(self.bundle("bin").join(arguments.next().unwrap()), "");
        command.args(arguments.map(|word| match word {
            "TINY" => self.bundle("share/self-test.gguf"),
            "SMOL" => self.model.clone(),
            word => word.into(),
        }));
        command
    }

    pub fn create_completion(&self) -> Command {
        self.command("llama-completion -m TINY -p hello -n 2 --temp 0 -no-cnv")
    }

    pub fn edit_plan(&self, edit: impl FnOnce(&mut Value)) {
        let mut manifest: Value = serde_json::from_str(&self.read("my bundle/manifest.json")).unwrap();
        edit(&mut manifest["plan"]);
        self.write("my bundle/manifest.json", &manifest.to_string());
    }

    /// Makes the manifest match the files again.
    pub fn reseal(&self) {
        let manifest: Value = serde_json::from_str(&self.read("my bundle/manifest.json")).unwrap();
        self.write("plan.json", &manifest["plan"].to_string());
        self.command("ironctl seal").arg(self.bundle("")).arg("plan.json").assert_success();
    }

    /// Overrides fields of the `EngineConfig`. `fields` is JSON without braces, in which the shell expands variables.
    /// Only for the real engine, whose parser takes the last of two equal keys.
    pub fn override_engine_config(&self, fields: &str) {
        let escaped_fields = fields.replace('"', "\\\"");
        self.wrap_engine(&format!(r#"{CONFIG_VARIABLE}="${{{CONFIG_VARIABLE}%?}},{escaped_fields}}}""#));
    }

    /// Replaces the engine with a shell wrapper that runs `script` first. The script can call the real one as `engine`.
    pub fn wrap_engine(&self, script: &str) {
        fs::rename(self.bundle("libexec/llama"), self.bundle("libexec/real")).unwrap();
        let wrapper =
            format!("#!/bin/sh\nengine() {{ \"${{0%/*}}/real\" \"$@\"; }}\n{script}\nexec \"${{0%/*}}/real\" \"$@\"\n");
        // Copied by another process, because a file that any thread here has open for writing cannot be executed.
        self.write("wrapper", &wrapper);
        fs::set_permissions(self.path("wrapper"), fs::Permissions::from_mode(0o755)).unwrap();
        copy_tree(&self.path("wrapper"), &self.bundle("libexec/llama"));
        self.reseal();
    }
}
