//! File system operations.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::process::capture_stdout;

/// Readers see the old contents or the new, never a partial file.
pub fn write_atomically(path: &Utf8Path, contents: &str) -> Result<()> {
    let write = || -> Result<()> {
        let directory = path.parent().context("the path has no parent directory")?;
        fs::create_dir_all(directory)?;
        // The default mode is 0600. The umask applies to this one.
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(directory)?;
        file.write_all(contents.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {path}"))
}

/// Removes a file or a directory tree, if it exists.
pub fn remove_path(path: &Utf8Path) -> Result<()> {
    let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
    let result = if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    result.with_context(|| format!("cannot remove {path}"))
}

pub fn list_directory(directory: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let entries = directory.read_dir_utf8().with_context(|| format!("cannot list {directory}"))?;
    let mut files = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| !file.file_name().unwrap_or_default().starts_with('.'));
    files.sort();
    Ok(files)
}

/// Unpacks as Nix does: a single top-level directory becomes the root.
pub fn unpack_archive(archive: &Utf8Path, scratch: &Utf8Path, name: &str) -> Result<Utf8PathBuf> {
    let (extracted, tree) = (scratch.join(format!("{name}.unpacked")), scratch.join(name));
    fs::create_dir_all(&extracted)?;
    capture_stdout(Command::new("tar").args(["--no-same-owner", "-xf"]).arg(archive).arg("-C").arg(&extracted))?;
    match list_directory(&extracted)?.as_slice() {
        [only] if only.is_dir() && extracted.read_dir()?.count() == 1 => fs::rename(only, &tree)?,
        _ => fs::rename(&extracted, &tree)?,
    }
    Ok(tree)
}

pub fn copy_tree(from: &Utf8Path, to: &Utf8Path) -> Result<()> {
    capture_stdout(Command::new("cp").arg("-RTH").args([from, to]))?;
    capture_stdout(Command::new("chmod").args(["-R", "u+w"]).arg(to)).map(drop)
}
