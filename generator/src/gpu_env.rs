//! Describes a host's GPUs to the simulator and to the emulator, as environment variables.

use oldiron_hardware::size::MIB;
use oldiron_hardware::variables::Env;
use oldiron_hardware::version::Version;

use crate::host::gpus::HostGpu;

/// GB/s at which a card reads system memory over PCIe 3.0 x16.
const PCIE_BANDWIDTH_GB_PER_S: u32 = 12;
/// What a PS4 reports. A discrete GPU's GTT is half of the RAM, which the host file does not specify.
const MIN_GTT_BYTES: u64 = 3450 * MIB;
/// The DRM shim's limit.
const MAX_SIMULATED_GPUS: usize = 8;

type Settings = Vec<(&'static str, String)>;

/// The first GPU's variables start with `AMDGPU_`, the next one's with `AMDGPU1_`. Empty unless all
/// can be described.
fn build_env(gpus: &[HostGpu], describe: impl Fn(&HostGpu) -> Option<Settings>) -> Env {
    let per_gpu_settings =
        gpus.iter().take(MAX_SIMULATED_GPUS).map(describe).collect::<Option<Vec<_>>>().unwrap_or_default();
    let mut env = Env::new();
    for (index, settings) in per_gpu_settings.into_iter().enumerate() {
        let prefix = if index == 0 { "AMDGPU".into() } else { format!("AMDGPU{index}") };
        env.extend(settings.into_iter().map(|(name, value)| (format!("{prefix}_{name}"), value)));
    }
    env
}

/// The amdgpu driver's minor version in Linux 5.4, 6.1 or 6.6: the first of them that the Mesa runs on.
fn select_drm_minor(minimum_kernel: &Version) -> u64 {
    let is_supported = |kernel: &str| *minimum_kernel <= Version::new(kernel);
    [("5.4", 35), ("6.1", 49)]
        .into_iter()
        .find_map(|(kernel, minor)| is_supported(kernel).then_some(minor))
        .unwrap_or(54)
}

pub fn build_simulator_env(gpus: &[HostGpu], minimum_kernel: &Version) -> Env {
    build_env(gpus, |&HostGpu { chip, vram_bytes, shared_bytes }| {
        let simulated = chip.simulated.as_ref()?;
        let numbers: [(&str, u64); 8] = [
            ("SIM_FAMILY", simulated.family.into()),
            ("SIM_REVISION", simulated.revision.into()),
            ("SIM_DEVICE_ID", chip.ids.iter().next().unwrap_or(0).into()),
            ("SIM_APU", chip.apu.into()),
            ("SIM_CUS", chip.compute_unit_count.unwrap_or(0).into()),
            ("SIM_VRAM", vram_bytes),
            ("SIM_GTT", shared_bytes.max(MIN_GTT_BYTES)),
            ("SIM_DRM_MINOR", select_drm_minor(minimum_kernel)),
        ];
        let numbers = numbers.into_iter().map(|(name, value)| (name, value.to_string()));
        Some(numbers.chain([("GPU_ID", simulated.base_device.clone())]).collect())
    })
}

/// The names are those of the emulator's `Chip`.
pub fn build_emulator_env(gpus: &[HostGpu]) -> Env {
    build_env(gpus, |&HostGpu { chip, vram_bytes, shared_bytes }| {
        let (emulated, bandwidth) = (chip.emulated.as_ref()?, chip.bandwidth_gb_per_s?);
        let system_bandwidth = if chip.apu { bandwidth } else { PCIE_BANDWIDTH_GB_PER_S };
        Some(vec![
            ("EMU_CHIP", chip.name.clone()),
            ("EMU_GENERATION", chip.arch_name()?.into()),
            ("EMU_CUS", chip.compute_unit_count?.to_string()),
            ("EMU_CLOCK_MHZ", emulated.clock_mhz.to_string()),
            ("EMU_VRAM_BYTES", vram_bytes.to_string()),
            ("EMU_GTT_BYTES", shared_bytes.max(MIN_GTT_BYTES).to_string()),
            ("EMU_BANDWIDTH", bandwidth.to_string()),
            ("EMU_UNCACHED_BANDWIDTH", system_bandwidth.to_string()),
            ("EMU_CACHED_BANDWIDTH", emulated.cached_bandwidth.unwrap_or(system_bandwidth).to_string()),
            ("EMU_FAST_FMA", emulated.fast_fma.to_string()),
            ("EMU_PS4_FAULTS", emulated.ps4_faults.to_string()),
        ])
    })
}
