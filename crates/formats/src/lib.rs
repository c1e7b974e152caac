//! The file formats that oldiron stores. Every release opens the files of all earlier ones.

pub mod manifest;
pub mod migrate_user_files;
pub mod plan;
pub mod report;
pub mod results;
pub mod service;
pub mod tuning;

use anyhow::{Result, ensure};
use serde::Deserialize;

/// Parses a stored JSON format, refusing one that a later release wrote.
pub fn parse_versioned<T: serde::de::DeserializeOwned>(json: &[u8], supported: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let Header { version } = serde_json::from_slice(json)?;
    ensure!(version <= supported, "its format is version {version}, which needs a newer oldiron");
    Ok(serde_json::from_slice(json)?)
}
