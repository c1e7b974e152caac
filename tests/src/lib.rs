//! The support code of both suites. `quick` runs the launcher with a mock engine, and `bundles` runs real bundles,
//! which Nix builds.

pub mod contract;
pub mod mock;
mod process;
mod target;

use std::path::{Path, PathBuf};

use oldiron_protocol::exit_code;

pub use self::process::*;
pub use self::target::Target;

pub const REFUSED: i32 = exit_code::REFUSED as i32;
pub const REBOOT_REQUIRED: i32 = exit_code::REBOOT_REQUIRED as i32;
pub const GPU_FAULT: i32 = exit_code::GPU_FAULT as i32;

pub fn get_project_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}
