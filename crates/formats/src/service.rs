//! `service.json`: what `ironctl service install` has set up, for `status` and for a later deployment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct ServiceRecord {
    pub version: u32,
    /// The llama-server that systemd starts.
    pub program: PathBuf,
    /// As `--host` lists them.
    pub hosts: Vec<String>,
    pub port: u16,
    pub uses_tls: bool,
    /// The value of `--api-prefix`.
    pub prefix: String,
    pub key_file: Option<PathBuf>,
}
