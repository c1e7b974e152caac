//! A failed `ironctl check` blocks the GPU until a check passes. Neither a reboot nor clearing the cache repairs a
//! corrupt bundle, so the record survives both.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use oldiron_hardware::failure::Failure;

use crate::run::environment;
use crate::state::bundle::Bundle;
use crate::state::directories;

/// Every check fails on the simulated GPU, which must not block the real one.
fn get_record_name(bundle: &Bundle) -> String {
    let key = (&bundle.root, environment::detect_evidence(bundle.plan()) as u8);
    format!("failed-check-{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(key))
}

pub fn record(bundle: &Bundle, failure: &Failure) {
    let json = serde_json::to_vec(failure).expect("a Failure has only string fields");
    if let Err(error) =
        directories::write_atomically(&bundle.bundle_records.writable.join(get_record_name(bundle)), &json)
    {
        eprintln!("oldiron: cannot record this failure: {error:#}");
    }
}

pub fn clear(bundle: &Bundle) {
    for directory in &bundle.bundle_records.all {
        let _ = fs::remove_file(directory.join(get_record_name(bundle)));
    }
}

pub fn read_failure(bundle: &Bundle) -> Option<Failure> {
    let Failure { cause, detail, remediation } =
        bundle.bundle_records.read(&get_record_name(bundle)).find_map(|json| serde_json::from_slice(&json).ok())?;
    let failure = Failure::new(cause, format!("the last `ironctl check` failed: {detail}"));
    Some(failure.with_remediation(format!("{remediation} The GPU is used again once `ironctl check` passes.")))
}
