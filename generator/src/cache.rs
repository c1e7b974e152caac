//! The generator's directories under `$XDG_CACHE_HOME/oldiron`.

use std::{env, fs};

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use oldiron_util::stale;

/// Returns `$XDG_CACHE_HOME/oldiron/NAME`, creating it if necessary.
pub fn create_cache_directory(name: &str) -> Result<Utf8PathBuf> {
    let from_environment = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(Into::into);
    let base = from_environment
        .or_else(|| Some(oldiron_util::home::get_home_directory()?.join(".cache")))
        .context("set HOME or XDG_CACHE_HOME")?;
    let directory = Utf8PathBuf::try_from(std::path::absolute(base)?)?.join("oldiron").join(name);
    fs::create_dir_all(&directory).with_context(|| format!("cannot create {directory}"))?;
    Ok(directory)
}

/// A temporary directory, removed when the guard is dropped. It is in the cache, because /tmp is often too small.
pub fn create_scratch_directory() -> Result<(tempfile::TempDir, Utf8PathBuf)> {
    let parent = create_cache_directory("scratch")?;
    // An interrupted run can leave gigabytes behind.
    stale::remove_stale_directories(parent.as_ref(), "", 1);
    let guard = tempfile::tempdir_in(parent)?;
    let path = Utf8PathBuf::try_from(guard.path().to_owned())?;
    Ok((guard, path))
}
