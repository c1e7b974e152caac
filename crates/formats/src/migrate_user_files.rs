//! Replaces a bundle's directory with another, and keeps the files that the user has added to it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::manifest::{self, Manifest};

/// The name prefix of a directory that holds no user files and is being deleted.
const TRASH_PREFIX: &str = ".trash-";

/// Returns the first of `NAME`, `NAME.kept`, `NAME.kept.kept` and so on that does not exist.
fn find_unused_path(preferred_path: PathBuf) -> PathBuf {
    let mut name = preferred_path.into_os_string();
    while fs::symlink_metadata(&name).is_ok() {
        name.push(".kept");
    }
    name.into()
}

/// Moves each file that is not in the manifest from the bundle `old` to the bundle `new`.
pub fn move_user_files(old: &Path, new: &Path) -> Result<()> {
    // If the old manifest is unreadable, only the files in the new manifest are known to belong to the bundle.
    let manifest = Manifest::read(old).or_else(|_| Manifest::read(new))?;
    let mut bundle_files = BTreeSet::from_iter(manifest.files.keys().flat_map(|file| file.as_std_path().ancestors()));
    bundle_files.insert(Path::new(manifest::FILE));
    let mut entries = WalkDir::new(old).min_depth(1).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let name = entry.path().strip_prefix(old)?;
        let preferred_path = new.join(name);
        if bundle_files.contains(name) || entry.file_type().is_dir() && preferred_path.is_dir() {
            continue;
        }
        if entry.file_type().is_dir() {
            entries.skip_current_dir();
        }
        fs::create_dir_all(preferred_path.parent().context("the file has no parent directory")?)?;
        let target = find_unused_path(preferred_path.clone());
        fs::rename(entry.path(), &target).with_context(|| format!("cannot move {}", entry.path().display()))?;
        if target != preferred_path {
            eprintln!("the name {} is taken, so your file is now {}", name.display(), target.display());
        }
    }
    Ok(())
}

/// Moves the user's files from `old` to `new`, and then deletes `old`.
pub fn remove_bundle(old: &Path, new: &Path) -> Result<()> {
    move_user_files(old, new).with_context(|| format!("your files are still in {}", old.display()))?;
    let (parent, name) = old.parent().zip(old.file_name()).context("the bundle's path has no file name")?;
    // Renamed first, so that a partly deleted directory is never mistaken for a bundle.
    fs::rename(old, find_unused_path(parent.join(format!("{TRASH_PREFIX}{}", name.display()))))?;
    finish_pending_removals(parent)
}

/// Also finishes what an interrupted `remove_bundle` began.
pub fn finish_pending_removals(parent: &Path) -> Result<()> {
    for entry in fs::read_dir(parent)? {
        let path = entry?.path();
        if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(TRASH_PREFIX)) {
            fs::remove_dir_all(&path).with_context(|| format!("cannot delete {}", path.display()))?;
        }
    }
    Ok(())
}
