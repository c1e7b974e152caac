//! The state that lasts until the next boot: self-test passes, and the counts of GPU work and faults.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use oldiron_util::stale;

use crate::state::directories::Records;

/// The engine counts each token as its position in its sequence, up to 1,024. One long run, as the
/// limit means it, is a sequence of 2,560 tokens.
pub const WORK_PER_RUN: u64 = 1 << 21;

pub struct Boot {
    records: Records,
}

impl Boot {
    pub fn current(records: &Records) -> Result<Self> {
        const SOURCE: &str = "/proc/sys/kernel/random/boot_id";
        let override_id = std::env::var("OLDIRON_BOOT_ID").ok().filter(|id| !id.trim().is_empty());
        let id = override_id.map_or_else(|| fs::read_to_string(SOURCE), Ok);
        let id = id.with_context(|| format!("cannot read {SOURCE}"))?.trim().replace('/', "-");
        let boot = Self { records: records.join(&format!("boot-{id}")) };
        if fs::create_dir(&boot.records.writable).is_ok() {
            // A home directory may be shared between machines, so another boot may still be running.
            stale::remove_stale_directories(&records.writable, "boot-", 30);
        }
        Ok(boot)
    }

    /// The engine adds to the little-endian 64-bit number in this file.
    pub fn get_work_counter_path(&self) -> PathBuf {
        self.records.writable.join("work")
    }

    /// The GPU's work so far, in whole long runs.
    pub fn get_run_count(&self) -> u64 {
        let counts = self.records.read("work").filter_map(|bytes| bytes.first_chunk().copied().map(u64::from_le_bytes));
        counts.fold(0, u64::saturating_add) / WORK_PER_RUN
    }

    /// The count is a file's length, so adding to it needs no lock.
    pub fn get_fault_count(&self) -> usize {
        self.records.read("faults").map(|marks| marks.len()).sum()
    }

    pub fn invalidate_self_tests(&self) {
        let faults = File::options().create(true).append(true).open(self.records.writable.join("faults"));
        // If the directory is not writable, no pass was stored either.
        let _ = faults.and_then(|mut file| file.write_all(b"\n"));
    }

    fn get_pass_path(&self, cache_key: u64) -> PathBuf {
        self.records.writable.join(format!("passed-{cache_key:016x}"))
    }

    pub fn has_passed(&self, cache_key: u64) -> bool {
        self.get_pass_path(cache_key).exists()
    }

    pub fn record_pass(&self, cache_key: u64) {
        // If this fails, the self-test only runs again.
        let _ = File::create(self.get_pass_path(cache_key));
    }

    /// Held during a self-test, so that concurrent first runs share one.
    pub fn lock(&self) -> Option<File> {
        File::create(self.records.writable.join("lock")).ok().filter(|file| file.lock().is_ok())
    }
}
