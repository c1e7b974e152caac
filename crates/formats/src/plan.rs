//! The run plan: a bundle's description of its host. Manifests and reports store it, so a new field needs a default.

use std::collections::BTreeSet;

use oldiron_hardware::compiler::Compiler;
use oldiron_hardware::variables::Env;
use oldiron_hardware::version::Version;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunPlan {
    pub host: String,
    pub gpu: Gpu,
    /// The GPUs after the first in the host file.
    #[serde(default)]
    pub more_gpus: Vec<Gpu>,
    pub cpu: Cpu,
    pub kernel: Kernel,
    pub compiler: Compiler,
    /// The compilers that the driver includes. `ironctl tune` may select another than the default.
    pub compilers: Vec<Compiler>,
    pub versions: Versions,
    /// The patches that work around a bug on this host.
    pub patches: Vec<String>,
    /// Set for every run. They override the user's variables.
    pub env: Env,
    /// llama.cpp's `LLAMA_ARG_*` variables, set unless the user gives the variable or its flag.
    pub defaults: Env,
    pub run_limit: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gpu {
    pub chip: String,
    pub title: String,
    /// None for software Vulkan.
    pub gfx_level: Option<Version>,
    /// Part of the Vulkan device's name.
    pub device_name: String,
    pub vram_bytes: u64,
    pub apu: bool,
    /// How much of the machine's own memory an APU may use beside its VRAM.
    #[serde(default)]
    pub shared_bytes: u64,
    pub bandwidth_gb_per_s: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cpu {
    pub march: String,
    pub features: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub minimum: Version,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Versions {
    pub mesa: Version,
    pub llama_cpp: String,
    pub llvm: Version,
    pub meson: Version,
    /// The minimum version that the bundle requires.
    pub glibc: Version,
    pub built_by_us: bool,
}

impl Gpu {
    pub fn usable_bytes(&self) -> u64 {
        self.vram_bytes + self.shared_bytes
    }
}

impl RunPlan {
    pub fn gpus(&self) -> impl Iterator<Item = &Gpu> {
        [&self.gpu].into_iter().chain(&self.more_gpus)
    }

    pub fn is_software(&self) -> bool {
        self.gpu.gfx_level.is_none()
    }

    /// Relative to the bundle's root.
    pub fn driver_library(&self) -> &'static str {
        if self.is_software() { "driver/libvulkan_lvp.so" } else { "driver/libvulkan_radeon.so" }
    }

    /// The Vulkan ICD manifest, relative to the bundle's root.
    pub fn driver_manifest(&self) -> &'static str {
        if self.is_software() { "driver/lvp_icd.x86_64.json" } else { "driver/radeon_icd.x86_64.json" }
    }
}
