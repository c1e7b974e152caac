//! The copy of the sources that `build.rs` embeds in this program.

use std::fs;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use crate::cache::{create_cache_directory, create_scratch_directory};

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub fn unpack_embedded() -> Result<Utf8PathBuf> {
    let root = create_cache_directory("sources")?.join(EMBEDDED_ID);
    if !root.exists() {
        let (_guard, scratch) = create_scratch_directory()?;
        let staging = scratch.join("sources");
        for (name, contents) in EMBEDDED {
            let file = staging.join(name);
            fs::create_dir_all(file.parent().context("an embedded file has no parent directory")?)?;
            fs::write(file, contents)?;
        }
        // Another process may have unpacked the same sources concurrently.
        fs::rename(staging, &root).or_else(|error| if root.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(root)
}
