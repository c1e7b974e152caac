//! `hosts/reports/evidence.json`: which hosts' checks CI builds, and which have passed in a recorded run.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::files::write_atomically;
use crate::project::Project;

pub const RECORD_FILE: &str = "hosts/reports/evidence.json";

/// In ascending order of strength.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Built,
    Simulated,
    Emulated,
}

impl Level {
    /// The highest level that passing these checks gives `host`. The names are those in `checks/`.
    pub fn from_checks(host: &str, check_names: &[String]) -> Option<Self> {
        let classify = |name: &String| match name.strip_prefix(host)? {
            "-linkage" => Some(Self::Built),
            "-simulated-enumeration" => Some(Self::Simulated),
            suffix => suffix.starts_with("-emulated-check-").then_some(Self::Emulated),
        };
        check_names.iter().filter_map(classify).max()
    }
}

/// A successful build of `checks-HOST`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// `HEAD` at the time.
    pub commit: String,
    /// The store path, which also identifies uncommitted changes.
    pub output: String,
    pub checks: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// The hosts of `nix flake check`.
    pub ci: BTreeMap<String, Level>,
    pub runs: BTreeMap<String, Run>,
}

impl Record {
    /// A missing file is an empty record.
    pub fn read(project: &Project) -> Result<Self> {
        let path = project.root.join(RECORD_FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        let parse = || -> Result<Self> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
        parse().with_context(|| format!("cannot read {path}: restore it, or delete it and run `oldiron evidence`"))
    }

    pub fn write(&self, project: &Project) -> Result<()> {
        write_atomically(&project.root.join(RECORD_FILE), &(serde_json::to_string_pretty(self)? + "\n"))
    }

    pub fn get_run_level(&self, host: &str) -> Option<Level> {
        Level::from_checks(host, &self.runs.get(host)?.checks)
    }

    pub fn get_level(&self, host: &str) -> Option<Level> {
        self.ci.get(host).copied().max(self.get_run_level(host))
    }
}
