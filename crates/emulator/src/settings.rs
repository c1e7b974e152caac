//! The emulated chip and the run's options. `bin/emulate` passes both as `AMDGPU_EMU_*` variables.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::fault_injection::FaultInjection;
use crate::generation::{Generation, check_arch};

/// The prefix of the options' variables, and of the first GPU's.
pub const VARIABLE_PREFIX: &str = "AMDGPU_EMU_";

/// The values come from `crates/hardware/catalog/gpus.yaml`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chip {
    #[serde(rename = "chip")]
    pub name: String,
    pub generation: Generation,
    #[serde(rename = "cus")]
    pub compute_unit_count: u32,
    pub clock_mhz: u32,
    pub vram_bytes: u64,
    pub gtt_bytes: u64,
    /// GB/s from VRAM.
    pub bandwidth: u32,
    /// GB/s from system memory that the CPU does not cache.
    pub uncached_bandwidth: u32,
    /// GB/s from system memory that the CPU caches.
    pub cached_bandwidth: u32,
    /// Whether `v_fma_f32` runs at full rate instead of quarter rate.
    pub fast_fma: bool,
    /// Wide LDS accesses return wrong data, FLAT instructions hang, and scratch use causes a warning.
    pub ps4_faults: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Seeds the poison values and the scheduling order of waves.
    pub seed: u64,
    pub fault: Option<FaultInjection>,
    /// If set, `fault` is injected only into the GPU with this index.
    pub faulty_gpu: Option<usize>,
    /// The index of the GPU that these options apply to.
    #[serde(skip)]
    pub gpu_index: usize,
    pub profile: Option<PathBuf>,
    /// The number of initial submissions to accept without executing, to profile only the end of a long job.
    #[serde(rename = "skip")]
    pub skip_count: u64,
    /// Defaults to the number of CPU cores.
    #[serde(rename = "threads")]
    pub thread_count: Option<usize>,
}

/// Returns one entry per GPU. The second GPU's variables start with `AMDGPU1_EMU_`, and so on.
pub fn read_environment() -> Result<Vec<(Chip, Options)>, envy::Error> {
    let options: Options = envy::prefixed(VARIABLE_PREFIX).from_env()?;
    let other_prefixes = (1..).map(|gpu_index| format!("AMDGPU{gpu_index}_EMU_"));
    let other_prefixes = other_prefixes.take_while(|prefix| std::env::var_os(format!("{prefix}CHIP")).is_some());
    let read_gpu = |(gpu_index, prefix): (usize, String)| {
        let mut options = Options { gpu_index, ..options.clone() };
        options.fault.take_if(|_| options.faulty_gpu.is_some_and(|faulty| faulty != gpu_index));
        let chip: Chip = envy::prefixed(prefix).from_env()?;
        check_arch(chip.generation.get_arch()).map_err(envy::Error::Custom)?;
        Ok((chip, options))
    };
    [VARIABLE_PREFIX.to_owned()].into_iter().chain(other_prefixes).enumerate().map(read_gpu).collect()
}
