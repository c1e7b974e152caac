//! Loads and saves the tuning file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oldiron_formats::parse_versioned;
use oldiron_formats::plan::RunPlan;
use oldiron_formats::tuning::{Tuning, VERSION};

use crate::state::directories;

fn get_path(plan: &RunPlan) -> Option<PathBuf> {
    Some(directories::get_state_directory()?.join(format!("tuning-{}.json", plan.host)))
}

fn read(path: &Path) -> Result<Tuning> {
    if path.exists() { parse_versioned(&fs::read(path)?, VERSION) } else { Ok(Tuning::default()) }
}

/// An unreadable file is only a warning, because the host's settings are a valid fallback.
pub fn load(plan: &RunPlan) -> Tuning {
    let Some(path) = get_path(plan) else { return Tuning::default() };
    read(&path).unwrap_or_else(|error| {
        eprintln!(
            "oldiron: using the host's settings, because {} cannot be read: {error:#}. `ironctl tune --reset` renames it.",
            path.display()
        );
        Tuning::default()
    })
}

pub fn save(plan: &RunPlan, tuning: &Tuning) -> Result<()> {
    let path = get_path(plan).context("set HOME or XDG_STATE_HOME")?;
    if read(&path).is_err() {
        let backup_path = path.with_extension("unreadable");
        fs::rename(&path, &backup_path).with_context(|| format!("cannot move {} away", path.display()))?;
        eprintln!("oldiron: the unreadable tuning is now {}", backup_path.display());
    }
    directories::write_atomically(&path, &serde_json::to_vec_pretty(tuning)?)
}
