//! Formats a profile as the table that `emulate --show` prints.

use std::fmt;

use crate::memory::MemoryDomain;
use crate::profile::{DispatchStats, Profile};

fn to_millions(count: u64) -> f64 {
    count as f64 / 1e6
}

fn write_stats(f: &mut fmt::Formatter<'_>, name: &str, stats: &DispatchStats) -> fmt::Result {
    let DispatchStats { dispatches, counters, bytes_moved, estimated_seconds } = stats;
    write!(f, "{name:38}{:10.3}{dispatches:8}", estimated_seconds * 1e3)?;
    let columns = [counters.valu_slots, counters.salu + counters.smem, counters.vmem, counters.lds, *bytes_moved];
    columns.into_iter().try_for_each(|count| write!(f, "{:10.2}", to_millions(count)))
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Emulated {}. Counts are exact, and times are estimates.\n", self.chip.name)?;
        write!(f, "{:38}{:>10}{:>8}", "pipeline", "est. ms", "runs")?;
        ["M vector", "M scalar", "M memory", "M LDS", "MB moved"]
            .iter()
            .try_for_each(|title| write!(f, "{title:>10}"))?;
        writeln!(f, "{:>7}{:>10}", "VGPRs", "waves/CU")?;
        for pipeline in &self.pipelines {
            write_stats(f, &pipeline.name, &pipeline.stats)?;
            writeln!(f, "{:7}{:10}", pipeline.resources.vgpr_count, pipeline.occupancy)?;
        }
        write_stats(f, "total", &self.total)?;

        let counters = self.total.counters;
        writeln!(f, "\n\nBarriers: {}", self.barriers)?;
        writeln!(
            f,
            "FLAT, scratch and wide LDS instructions: {}, {}, {}",
            counters.flat, counters.scratch, counters.wide_lds
        )?;
        for (ring, submissions) in &self.rings {
            writeln!(f, "{ring:?} ring: {submissions} submissions")?;
        }
        writeln!(f, "Longest submission: {:.3} ms, estimated", self.longest_submission_seconds * 1e3)?;
        for (domain, name) in [
            (MemoryDomain::Vram, "VRAM"),
            (MemoryDomain::UncachedGtt, "Uncached GTT"),
            (MemoryDomain::CachedGtt, "CPU-cached GTT"),
        ] {
            let in_domain = self.buffers.iter().filter(|buffers| buffers.domain == domain);
            let (bytes, moved) = in_domain.fold((0, 0), |(bytes, moved), buffers| {
                (bytes + buffers.bytes * buffers.count, moved + buffers.bytes_moved)
            });
            writeln!(
                f,
                "{name}: {:.1} MB of buffers, of which shaders moved {:.1} MB",
                to_millions(bytes),
                to_millions(moved)
            )?;
        }
        Ok(())
    }
}
