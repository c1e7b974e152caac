//! Counts the unfinished attempts of each prompt, so that one that hangs the machine cannot block the later ones.
//!
//! The counts only determine the order of the prompts, so a failure to store them is ignored.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::prompts::Prompt;
use crate::state::directories::write_atomically;

/// One unfinished attempt may have an unrelated cause, such as Ctrl-C.
const MAX_ATTEMPTS: u32 = 2;

pub struct RetryTracker {
    file: PathBuf,
    /// Keyed by the hash of the request.
    attempt_counts: BTreeMap<u64, u32>,
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl RetryTracker {
    pub fn load(directory: &Path, results: &Path) -> Self {
        let file = directory.join(format!("batch-{:016x}.json", compute_hash(results.canonicalize().ok())));
        let attempt_counts = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { file, attempt_counts: attempt_counts.unwrap_or_default() }
    }

    /// Whether the prompt has to wait until all others are answered.
    pub fn is_deferred(&self, prompt: &Prompt) -> bool {
        self.attempt_counts
            .get(&compute_hash(&prompt.request))
            .is_some_and(|attempt_count| *attempt_count >= MAX_ATTEMPTS)
    }

    pub fn record_attempt(&mut self, prompt: &Prompt) {
        *self.attempt_counts.entry(compute_hash(&prompt.request)).or_default() += 1;
        self.save();
    }

    pub fn defer(&mut self, prompt: &Prompt) {
        self.attempt_counts.insert(compute_hash(&prompt.request), MAX_ATTEMPTS);
    }

    /// The next start, or the batch's end, saves this.
    pub fn clear_attempts(&mut self, prompt: &Prompt) {
        self.attempt_counts.remove(&compute_hash(&prompt.request));
    }

    fn save(&self) {
        let _ = serde_json::to_vec(&self.attempt_counts).map(|json| write_atomically(&self.file, &json));
    }
}

impl Drop for RetryTracker {
    fn drop(&mut self) {
        if self.attempt_counts.is_empty() { drop(fs::remove_file(&self.file)) } else { self.save() }
    }
}
