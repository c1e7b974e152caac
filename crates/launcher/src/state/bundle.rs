//! The bundle that contains this executable.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use oldiron_formats::manifest::Manifest;
use oldiron_formats::plan::RunPlan;
use oldiron_formats::tuning::Settings;
use oldiron_hardware::failure::{Cause, Failure};
use oldiron_util::stale;

use crate::state::boot::Boot;
use crate::state::directories::{self, Records};
use crate::state::tuning;
use crate::state::variables::Variables;

pub const ENGINE: &str = "libexec/llama";
pub const TEST_MODEL: &str = "share/self-test.gguf";
const RECORD_RETENTION_DAYS: u64 = 90;

pub struct Bundle {
    pub root: PathBuf,
    pub manifest: Manifest,
    /// /dev/null if no cache directory is writable.
    pub cache: PathBuf,
    pub records: Records,
    /// The subdirectory of `records` for results that hold only for this bundle's id.
    pub bundle_records: Records,
    pub boot: Boot,
    pub variables: Variables,
    /// The host's settings, or those that `ironctl tune --apply` saved.
    pub settings: Settings,
}

/// Returns the records of the bundle with this `id`, and marks them as used. A new bundle removes the records
/// of those that have not been used for `RECORD_RETENTION_DAYS`.
fn open_bundle_records(records: &Records, id: &str) -> Records {
    const PREFIX: &str = "bundle-";
    let bundle_records = records.join(&format!("{PREFIX}{id}"));
    if fs::create_dir(&bundle_records.writable).is_ok() {
        stale::remove_stale_directories(&records.writable, PREFIX, RECORD_RETENTION_DAYS);
    } else {
        // If this fails, the records expire early and their tests run again.
        let _ = File::open(&bundle_records.writable).and_then(|directory| directory.set_modified(SystemTime::now()));
    }
    bundle_records
}

impl Bundle {
    pub fn find() -> Result<Self> {
        let program = env::current_exe()?;
        let root = program.ancestors().nth(2).context("this program is not in a bundle's bin directory")?.to_owned();
        ensure!(
            !root.to_string_lossy().contains(':'),
            "the Vulkan loader splits paths at colons: move the bundle out of {}",
            root.display()
        );
        let manifest = Manifest::read(&root).context("the commands must stay in their bundle; link to them instead")?;
        let cache = directories::get_cache_directory();
        let settings = tuning::load(&manifest.plan).into_active_settings(&manifest.plan);
        let (records, variables) = (Records::find(), Variables::read(&manifest.plan)?);
        let bundle_records = open_bundle_records(&records, &manifest.id);
        Ok(Self { boot: Boot::current(&records)?, records, bundle_records, variables, root, manifest, cache, settings })
    }

    pub fn plan(&self) -> &RunPlan {
        &self.manifest.plan
    }

    /// Runs `tool` through the launcher, so that it is guarded like any other run.
    pub fn create_guarded_command(&self, tool: &str) -> Command {
        let mut command = Command::new(self.root.join("bin/ironctl"));
        command.args(["run", tool]);
        command
    }

    /// The files that a GPU run requires, relative to the bundle's root.
    pub fn list_essential_files(&self) -> impl Iterator<Item = &str> {
        let directories = ["lib", "driver", "libexec", "share"];
        let files = self.manifest.files.keys();
        files
            .filter(move |name| directories.iter().any(|directory| name.starts_with(directory)))
            .map(|name| name.as_str())
    }

    pub fn find_missing_file(&self) -> Option<Failure> {
        let name = self.list_essential_files().find(|name| !self.root.join(name).exists())?;
        let cause = match name.split('/').next() {
            Some("lib") => Cause::MissingLibrary,
            Some("driver") => Cause::MissingDriver,
            _ => Cause::DamagedFile,
        };
        Some(Failure::new(cause, format!("{name} is missing")))
    }
}
