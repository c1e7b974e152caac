use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const PS4_HOST_FILE: &str =
    "description: PS4\ngpu:\n  chip: liverpool\n  vram: 1 GiB\ncpu: btver2\nuserland: ubuntu-24.04\n";

pub fn get_project_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Returns stdout on success, and stderr on failure.
pub fn run(command: &mut Command) -> Result<String, String> {
    let output = command.env_remove("OLDIRON_PROJECT").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// A temporary working directory.
pub struct TestDirectory(pub TempDir);

impl TestDirectory {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn checkout() -> Self {
        let directory = Self::empty();
        let entries = fs::read_dir(get_project_root()).unwrap().map(|entry| entry.unwrap().path());
        let sources = entries.filter(|path| !["target", "dist", ".git"].iter().any(|name| path.ends_with(name)));
        run(Command::new("cp").arg("-r").args(sources).arg(directory.0.path())).unwrap();
        directory
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{old}");
        self.write(name, self.read(name).replace(old, new));
    }

    pub fn create_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_oldiron"));
        command.args(arguments).current_dir(self.0.path());
        command.env("XDG_CACHE_HOME", self.path(".cache")).env_remove("OLDIRON_PROJECT");
        command
    }

    pub fn run_oldiron(&self, arguments: &[&str]) -> Result<String, String> {
        run(&mut self.create_command(arguments))
    }

    /// The stderr of planning the most recent host file.
    pub fn get_warnings(&self) -> String {
        String::from_utf8(self.create_command(&["plan", "mine.yaml"]).output().unwrap().stderr).unwrap()
    }

    pub fn plan(&self, host: impl AsRef<[u8]>) -> Result<Value, String> {
        self.write("mine.yaml", host);
        self.run_oldiron(&["plan", "mine.yaml", "--json"]).map(|json| serde_json::from_str(&json).unwrap())
    }
}
