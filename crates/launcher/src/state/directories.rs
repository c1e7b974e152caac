//! The directories to which the launcher writes. The bundle's own directory may be read-only.

use std::env;
use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oldiron_util::home;
use rustix::fs::{Access, access, statvfs};
use rustix::process::geteuid;

const MIN_FREE_BYTES: u64 = 1 << 20;

fn get_xdg_directory(variable: &str, home_relative_default: &str) -> Option<PathBuf> {
    let configured = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(configured.or_else(|| Some(home::get_home_directory()?.join(home_relative_default)))?.join("oldiron"))
}

/// Shaders are code and a pass skips a test, so a directory that another user owns is not trusted.
fn is_owned_by_user(directory: &Path) -> bool {
    directory.symlink_metadata().is_ok_and(|metadata| metadata.uid() == geteuid().as_raw())
}

fn is_usable(directory: &Path) -> bool {
    DirBuilder::new().recursive(true).mode(0o700).create(directory).is_ok()
        && is_owned_by_user(directory)
        && access(directory, Access::WRITE_OK).is_ok()
        && statvfs(directory).is_ok_and(|disk| disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize >= MIN_FREE_BYTES)
}

/// For a user whose home is missing, full or read-only.
fn list_fallback_directories() -> [PathBuf; 2] {
    [env::temp_dir(), "/dev/shm".into()].map(|parent| parent.join(format!("oldiron-{}", geteuid().as_raw())))
}

/// Checks that the directory is writable, because Mesa silently ignores a cache that is not.
pub fn get_cache_directory() -> PathBuf {
    get_xdg_directory("XDG_CACHE_HOME", ".cache")
        .into_iter()
        .chain(list_fallback_directories())
        .find(|it| is_usable(it))
        .unwrap_or_else(|| {
            eprintln!(
                "oldiron: no cache directory is writable, so compiled shaders are not saved: free space or set XDG_CACHE_HOME"
            );
            "/dev/null".into()
        })
}

/// For data that must survive clearing the cache.
pub fn get_state_directory() -> Option<PathBuf> {
    get_xdg_directory("XDG_STATE_HOME", ".local/state")
}

pub fn get_config_directory() -> Option<PathBuf> {
    get_xdg_directory("XDG_CONFIG_HOME", ".config")
}

/// The directories of the guard's records. `writable` changes when a disk fills up, so records are read from `all`.
pub struct Records {
    pub writable: PathBuf,
    pub all: Vec<PathBuf>,
}

impl Records {
    pub fn find() -> Self {
        let mut all: Vec<PathBuf> = get_state_directory().into_iter().chain(list_fallback_directories()).collect();
        all.dedup();
        let writable = all.iter().find(|directory| is_usable(directory)).cloned().unwrap_or_else(|| {
            eprintln!(
                "oldiron: no state directory is writable, so GPU work is not counted: free space or set XDG_STATE_HOME"
            );
            "/dev/null".into()
        });
        all.retain(|directory| is_owned_by_user(directory));
        Self { writable, all }
    }

    pub fn join(&self, directory: &str) -> Self {
        Self {
            writable: self.writable.join(directory),
            all: self.all.iter().map(|parent| parent.join(directory)).collect(),
        }
    }

    /// Every copy of a record.
    pub fn read(&self, name: &str) -> impl Iterator<Item = Vec<u8>> {
        self.all.iter().filter_map(move |directory| std::fs::read(directory.join(name)).ok())
    }
}

/// Replaces `path` with a file of mode 0600. It has the old or the new contents even after a system crash.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let directory = path.parent().context("it has no parent directory")?;
        std::fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(std::fs::File::open(directory)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
