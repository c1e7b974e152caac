//! The timing model. docs/emulator.md compares its estimates with timings reported for real GPUs.
//!
//! Register and LDS usage limit the number of waves that are resident on a compute unit (CU). Each wave occupies its
//! SIMD, the CU's scalar unit, its vector memory unit, its LDS and the GPU's memory for a counted number of clocks, and
//! is stalled for the rest of its lifetime. That is a closed queueing network, solved by mean-value analysis: latency
//! limits the throughput of few waves, and the busiest unit limits that of many.
//!
//! A compute unit (CU) holds a number of waves that their registers and LDS allow. Each wave needs
//! its SIMD, the CU's scalar unit, its memory unit, its LDS and the GPU's memory for so many clocks,
//! and stalls for the rest of its life. That is a closed queueing network, whose throughput
//! mean-value analysis gives: with few waves it is set by latency, and with many by the busiest unit.

use derive_more::{Add, AddAssign};
use serde::{Deserialize, Serialize};

use crate::memory::MemoryDomain;
use crate::settings::Chip;

/// A wave issues one instruction every four clocks: the CU's arbiter serves its SIMDs round-robin.
pub const ISSUE_CLOCKS: u64 = 4;
/// A workgroup of several waves needs one of the CU's barrier resources.
const BARRIERS_PER_CU: u32 = 16;
/// Load-to-use latency. Every barrier invalidates the caches, so most loads miss.
const MEMORY_LATENCY_NANOSECONDS: u64 = 600;
/// In clocks.
pub const SMEM_LATENCY_CLOCKS: u64 = 60;
pub const LDS_LATENCY_CLOCKS: u64 = 60;
/// The cost of an instruction cache miss. Fitted.
const ICACHE_MISS_CLOCKS: f64 = 49.0;
/// The mean ratio of a VALU instruction's time to its issue slots. Fitted.
pub const VALU_SLOWDOWN: f64 = 1.37;
/// The achievable fraction of the peak memory bandwidth.
const BANDWIDTH_EFFICIENCY: f64 = 0.9;
/// The cost of draining the GPU, flushing its caches and restarting with cold caches.
const BARRIER_SECONDS: f64 = 5e-6;

/// Exact counters. An instruction counts once per wave, not once per lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, AddAssign, Serialize, Deserialize)]
pub struct Counters {
    #[serde(rename = "groups")]
    pub workgroups: u64,
    pub waves: u64,
    #[serde(rename = "vector")]
    pub valu: u64,
    /// Like `valu`, with a quarter-rate instruction counted as 4.
    #[serde(rename = "vector_slots")]
    pub valu_slots: u64,
    #[serde(rename = "scalar")]
    pub salu: u64,
    /// Branches, waits and barriers.
    pub control: u64,
    #[serde(rename = "scalar_loads")]
    pub smem: u64,
    #[serde(rename = "memory")]
    pub vmem: u64,
    pub lds: u64,
    /// These three are subsets of `vmem` and `lds`.
    pub flat: u64,
    pub scratch: u64,
    pub wide_lds: u64,
    /// The bytes that the lanes requested, whether or not they hit a cache.
    pub bytes_loaded: u64,
    pub bytes_stored: u64,
    /// Clocks for which each unit was busy.
    #[serde(rename = "scalar_load_clocks")]
    pub smem_clocks: u64,
    #[serde(rename = "memory_clocks")]
    pub vmem_clocks: u64,
    pub lds_clocks: u64,
    /// The sum of the waves' lifetimes, if each workgroup had run alone on the GPU.
    pub wave_clocks: u64,
}

pub fn get_memory_latency(chip: &Chip) -> u64 {
    MEMORY_LATENCY_NANOSECONDS * u64::from(chip.clock_mhz) / 1000
}

/// Returns the VALU issue slots of the instruction `name`.
pub fn get_issue_slots(name: &str, chip: &Chip) -> u64 {
    const QUARTER_RATE_PATTERNS: [&str; 12] = [
        "v_rcp",
        "v_rsq",
        "v_sqrt",
        "v_exp",
        "v_log",
        "v_sin",
        "v_cos",
        "v_mul_lo_u32",
        "v_mul_lo_i32",
        "64",
        "v_mul_hi_u32",
        "v_mul_hi_i32",
    ];
    let is_quarter_rate = QUARTER_RATE_PATTERNS.iter().any(|pattern| name.contains(pattern)) && !name.ends_with("24");
    if is_quarter_rate || name == "v_fma_f32" && !chip.fast_fma { 4 } else { 1 }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShaderResources {
    #[serde(rename = "vector_registers")]
    pub vgpr_count: u32,
    #[serde(rename = "scalar_registers")]
    pub sgpr_count: u32,
    pub lds_bytes: u32,
    #[serde(rename = "group_threads")]
    pub workgroup_size: u32,
}

impl ShaderResources {
    /// Returns the number of waves that are resident on one CU.
    pub fn get_occupancy(self, chip: &Chip) -> u32 {
        let arch = chip.generation.get_arch();
        let register_limit = (arch.vgprs_per_simd / self.vgpr_count).min(arch.sgprs_per_simd / self.sgpr_count);
        let waves_per_simd = register_limit.min(arch.max_waves_per_simd);
        let waves_per_workgroup = self.workgroup_size.div_ceil(arch.wave_size);
        let max_workgroups =
            if waves_per_workgroup > 1 { BARRIERS_PER_CU } else { arch.simd_count * arch.max_waves_per_simd };
        let workgroups = (arch.simd_count * waves_per_simd / waves_per_workgroup)
            .min(arch.lds_bytes / self.lds_bytes.max(1))
            .clamp(1, max_workgroups);
        workgroups * waves_per_workgroup
    }
}

pub fn estimate_transfer_seconds(bytes: u64, domain: MemoryDomain, chip: &Chip) -> f64 {
    let gigabytes_per_second = match domain {
        MemoryDomain::Vram => f64::from(chip.bandwidth) * BANDWIDTH_EFFICIENCY,
        MemoryDomain::UncachedGtt => f64::from(chip.uncached_bandwidth) * BANDWIDTH_EFFICIENCY,
        MemoryDomain::CachedGtt => chip.cached_bandwidth.into(),
    };
    bytes as f64 / (gigabytes_per_second * 1e9)
}

/// One dispatch, or several that overlap because no barrier separates them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Workload {
    pub counters: Counters,
    /// The sum of each wave's lifetime divided by its pipeline's occupancy.
    pub residence: f64,
    pub max_workgroup_clocks: u64,
    /// The instruction cache misses that the first waves wait for.
    pub icache_misses: u64,
    /// The time to transfer each accessed cache line once.
    pub transfer_seconds: f64,
}

impl Workload {
    pub fn merge(&mut self, other: Self) {
        self.counters += other.counters;
        self.residence += other.residence;
        self.max_workgroup_clocks = self.max_workgroup_clocks.max(other.max_workgroup_clocks);
        self.icache_misses = self.icache_misses.max(other.icache_misses);
        self.transfer_seconds += other.transfer_seconds;
    }

    pub fn estimate_seconds(&self, chip: &Chip) -> f64 {
        let Self { counters, residence, .. } = self;
        if counters.waves == 0 {
            return self.transfer_seconds;
        }
        let (clock_hz, waves) = (f64::from(chip.clock_mhz) * 1e6, counters.waves as f64);
        // The CU with the most workgroups determines the time.
        let waves_per_cu =
            counters.workgroups.div_ceil(chip.compute_unit_count.into()) as f64 * waves / counters.workgroups as f64;
        let resident_waves = waves_per_cu.min(counters.wave_clocks as f64 / residence);
        let active_simds = resident_waves.min(chip.generation.get_arch().simd_count.into());

        // The clocks for which one wave occupies each unit. All units but its SIMD are shared by the whole CU.
        let valu = (ISSUE_CLOCKS * counters.valu_slots) as f64 / waves;
        let shared = [counters.salu + counters.smem_clocks, counters.vmem_clocks, counters.lds_clocks];
        let [scalar, memory, lds] = shared.map(|clocks| clocks as f64 / waves);
        let transfer = self.transfer_seconds * clock_hz / waves_per_cu;
        let stalled = (counters.wave_clocks as f64 / waves - valu - scalar - memory - lds).max(0.0);
        let demands = [
            valu * VALU_SLOWDOWN,
            scalar * active_simds,
            memory * active_simds,
            lds * active_simds,
            transfer * active_simds,
        ];
        let clocks = waves_per_cu / resident_waves * solve_cycle_time(demands, stalled, resident_waves / active_simds);
        (clocks.max(self.max_workgroup_clocks as f64) + ICACHE_MISS_CLOCKS * self.icache_misses as f64) / clock_hz
    }

    pub fn estimate_seconds_with_barrier(&self, chip: &Chip) -> f64 {
        self.estimate_seconds(chip) + BARRIER_SECONDS
    }
}

/// Mean-value analysis: the time in which one of `customers` visits every queue and spends `think_time`.
fn solve_cycle_time<const QUEUE_COUNT: usize>(demands: [f64; QUEUE_COUNT], think_time: f64, customers: f64) -> f64 {
    let (mut queue_lengths, mut previous_cycle, mut cycle) = ([0.0; QUEUE_COUNT], 0.0, 0.0);
    for population in 1..=customers.ceil() as u32 {
        let response_times: [f64; QUEUE_COUNT] =
            std::array::from_fn(|queue| demands[queue] * (1.0 + queue_lengths[queue]));
        (previous_cycle, cycle) = (cycle, think_time + response_times.iter().sum::<f64>());
        queue_lengths = response_times.map(|response_time| response_time * f64::from(population) / cycle);
    }
    cycle - (cycle - previous_cycle) * (customers.ceil() - customers)
}
