//! The build plan of a host. Nix reads all of it; a bundle keeps only `run`, so the
//! rest is free to change.

use std::collections::BTreeMap;

use oldiron_formats::plan::RunPlan;
use oldiron_hardware::compiler::Compiler;
use oldiron_hardware::variables::Env;
use oldiron_hardware::version::Version;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    #[serde(flatten)]
    pub run: RunPlan,
    pub description: String,
    pub userland: Userland,
    pub decisions: Vec<Decision>,
    pub cmake_flags: Vec<String>,
    pub build: Build,
    pub models: Vec<String>,
    /// Omitted patches and substituted versions.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Userland {
    pub name: String,
    pub glibc: Version,
}

#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub name: String,
    pub applies: bool,
    #[serde(rename = "why")]
    pub reason: String,
}

/// What only the builders need.
#[derive(Clone, Debug, Serialize)]
pub struct Build {
    pub common_march: String,
    pub common_cmake_flags: Vec<String>,
    pub shader_class: String,
    pub omitted_shaders: Vec<String>,
    /// This list and the next three hold the paths of diffs within `patches/`, or of external patches.
    /// Hosts share a driver, so it holds every fix for its compilers, each gated by family.
    pub driver_fixes: Vec<String>,
    pub driver_patches: Vec<String>,
    pub llama_patches: Vec<String>,
    pub simulator_patches: Vec<String>,
    /// The shim's variables; empty for software Vulkan.
    pub simulator: Env,
    /// The emulator's additional variables; empty for a chip that it cannot emulate.
    pub emulator: Env,
    /// For each chip, the shim's variables that simulate only that chip.
    pub warmed_gpus: BTreeMap<String, Env>,
    /// The variables under which shaders are precompiled, for each compiler that gets a cache.
    pub warm: BTreeMap<Compiler, Env>,
}
