//! Formats Nix files in place.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use walkdir::{DirEntry, WalkDir};

/// Directories of generated files.
const SKIPPED_DIRECTORIES: [&str; 4] = [".git", "dist", "generated", "target"];

/// Format the Nix files in these directories
#[derive(Parser)]
struct Arguments {
    /// Change nothing, and fail if a file is not formatted
    #[arg(long)]
    check: bool,
    /// Files, or directories to search recursively
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
}

fn should_visit(entry: &DirEntry) -> bool {
    entry.depth() == 0 || SKIPPED_DIRECTORIES.iter().all(|name| entry.file_name() != *name)
}

fn main() -> Result<()> {
    let Arguments { check, paths } = Arguments::parse();
    let mut unformatted = Vec::new();
    for entry in paths.iter().flat_map(|path| WalkDir::new(path).into_iter().filter_entry(should_visit)) {
        let file = entry?.into_path();
        if !file.is_file() || file.extension().is_none_or(|extension| extension != "nix") {
            continue;
        }
        let text = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let formatted =
            nixfmt_rs::format(&text).map_err(|error| anyhow!(nixfmt_rs::format_error(&text, file.to_str(), &error)))?;
        match (formatted == text, check) {
            (true, _) => {}
            (false, true) => unformatted.push(file.display().to_string()),
            (false, false) => {
                fs::write(&file, formatted).with_context(|| format!("cannot write {}", file.display()))?
            }
        }
    }
    ensure!(unformatted.is_empty(), "run `nix fmt` for {}", unformatted.join(", "));
    Ok(())
}
