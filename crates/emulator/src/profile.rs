//! The JSON that `emulate --profile` writes. Every emulated process merges its own profile into the file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use derive_more::AddAssign;
use serde::{Deserialize, Serialize};

use crate::memory::MemoryDomain;
use crate::settings::Chip;
use crate::timing::{Counters, ShaderResources};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ring {
    Graphics,
    Compute,
}

#[derive(Clone, Copy, Debug, Default, AddAssign, Serialize, Deserialize)]
pub struct DispatchStats {
    pub dispatches: u64,
    #[serde(flatten)]
    pub counters: Counters,
    /// The size of the distinct cache lines that each dispatch accessed.
    pub bytes_moved: u64,
    pub estimated_seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineStats {
    pub name: String,
    #[serde(flatten)]
    pub resources: ShaderResources,
    /// Resident waves per compute unit.
    pub occupancy: u32,
    #[serde(flatten)]
    pub stats: DispatchStats,
}

/// The buffers of one size in one memory domain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BufferStats {
    pub bytes: u64,
    #[serde(rename = "place")]
    pub domain: MemoryDomain,
    pub count: u64,
    /// By shaders, as in `DispatchStats`.
    pub bytes_moved: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    #[serde(rename = "emulated")]
    pub chip: Chip,
    pub total: DispatchStats,
    /// Barriers that had at least one dispatch in flight.
    pub barriers: u64,
    /// Submissions per ring, including skipped ones.
    pub rings: BTreeMap<Ring, u64>,
    pub longest_submission_seconds: f64,
    /// Sorted by estimated time, descending.
    pub pipelines: Vec<PipelineStats>,
    pub buffers: Vec<BufferStats>,
}

impl Profile {
    pub fn new(chip: Chip) -> Self {
        let (total, rings) = Default::default();
        Self { chip, total, barriers: 0, rings, longest_submission_seconds: 0.0, pipelines: vec![], buffers: vec![] }
    }

    pub(crate) fn add_pipeline(&mut self, name: &str, resources: ShaderResources, stats: DispatchStats) {
        self.total += stats;
        match self.pipelines.iter_mut().find(|existing| existing.resources == resources && existing.name == name) {
            Some(existing) => existing.stats += stats,
            None => {
                let occupancy = resources.get_occupancy(&self.chip);
                self.pipelines.push(PipelineStats { name: name.into(), resources, occupancy, stats });
            }
        }
    }

    pub(crate) fn add_buffers(&mut self, new: BufferStats) {
        match self.buffers.iter_mut().find(|existing| (existing.bytes, existing.domain) == (new.bytes, new.domain)) {
            Some(existing) => {
                (existing.count, existing.bytes_moved) =
                    (existing.count + new.count, existing.bytes_moved + new.bytes_moved)
            }
            None => self.buffers.push(new),
        }
    }

    fn merge(&mut self, other: Self) {
        let total = self.total;
        other
            .pipelines
            .iter()
            .for_each(|pipeline| self.add_pipeline(&pipeline.name, pipeline.resources, pipeline.stats));
        // The total also includes CP DMA transfers, which belong to no pipeline.
        self.total = total;
        self.total += other.total;
        self.barriers += other.barriers;
        other.rings.into_iter().for_each(|(ring, submissions)| *self.rings.entry(ring).or_default() += submissions);
        self.longest_submission_seconds = self.longest_submission_seconds.max(other.longest_submission_seconds);
        other.buffers.into_iter().for_each(|buffers| self.add_buffers(buffers));
        self.pipelines.sort_by(|a, b| b.stats.estimated_seconds.total_cmp(&a.stats.estimated_seconds));
        self.buffers.sort_by_key(|buffers| std::cmp::Reverse(buffers.bytes));
    }

    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(serde_json::from_reader(io::BufReader::new(File::open(path)?))?)
    }

    /// Merges `self` into the profile at `path`, under a file lock.
    pub fn merge_into_file(self, path: &Path) -> io::Result<()> {
        let mut file = File::options().read(true).write(true).open(path)?;
        file.lock()?;
        let mut merged: Self = serde_json::from_reader(io::BufReader::new(&file))?;
        merged.merge(self);
        file.rewind()?;
        file.set_len(0)?;
        io::Write::write_all(&mut file, &serde_json::to_vec_pretty(&merged)?)
    }
}
