//! The append-only file in which the engine's graph verifier stores its result for each dispatch.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::{env, fs};

use oldiron_protocol::{CONFIG_VARIABLE, EngineConfig};

use crate::run::environment::{self, Environment};
use crate::state::bundle::Bundle;

/// A result is valid for one compiler, one set of GPU variables and one kind of evidence.
fn get_file_name(bundle: &Bundle, environment: &Environment) -> String {
    let key = (environment.get_gpu_variables(), environment::detect_evidence(bundle.plan()) as u8);
    format!("dispatches-{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(key))
}

pub fn get_path(bundle: &Bundle, environment: &Environment) -> PathBuf {
    bundle.bundle_records.writable.join(get_file_name(bundle, environment))
}

/// Deletes the record of the engine that started this process. A faulty GPU can fail a correct dispatch, which would
/// otherwise stay disabled for good.
pub fn discard_caller_record() {
    let config = env::var(CONFIG_VARIABLE).ok().and_then(|json| serde_json::from_str::<EngineConfig>(&json).ok());
    if let Some(path) = config.and_then(|config| config.dispatch_record_file) {
        // It does not exist until a first dispatch is verified.
        let _ = fs::remove_file(path.0);
    }
}

/// Returns the DESCRIPTION of each line `failed HEX16 DESCRIPTION`, once, in the order of the lines.
pub fn list_failures(bundle: &Bundle, environment: &Environment) -> Vec<String> {
    let mut descriptions = Vec::new();
    for record in bundle.bundle_records.read(&get_file_name(bundle, environment)) {
        let text = String::from_utf8_lossy(&record);
        for (_key, description) in text.lines().filter_map(|line| line.strip_prefix("failed ")?.split_once(' ')) {
            // Concurrent runs may each verify the same dispatch.
            if !descriptions.iter().any(|known| known == description) {
                descriptions.push(description.to_owned());
            }
        }
    }
    descriptions
}
