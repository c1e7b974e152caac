//! The output of `ironctl check` and `ironctl report`, which the support table reads.

use std::collections::BTreeMap;

use oldiron_hardware::compiler::Compiler;
use oldiron_hardware::failure::Failure;
use oldiron_hardware::machine::Card;
use oldiron_hardware::variables::Env;
use serde::{Deserialize, Serialize};

use crate::plan::RunPlan;
use crate::tuning::Speed;

/// Version 1 also held the plan of the build, which nothing reads.
pub const VERSION: u32 = 2;

/// The kind of GPU on which a result was obtained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    SimulatedGpu,
    SoftwareVulkan,
    Emulated,
    Target,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub passed: bool,
    pub detail: String,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ShaderCache {
    pub hits: usize,
    pub misses: usize,
    /// The number of shader packs that were built by another driver.
    #[serde(rename = "foreign")]
    pub rejected_packs: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub passed: bool,
    pub evidence: Evidence,
    pub compiler: Compiler,
    /// Ends with the first step that failed.
    pub steps: Vec<Step>,
    pub failure: Option<Failure>,
    pub shader_cache: ShaderCache,
    /// Describes each dispatch that the graph verifier has turned off under the check's settings, in any run.
    #[serde(default)]
    pub failed_dispatches: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub bundle: String,
    pub plan: RunPlan,
    pub kernel: String,
    pub userland: Option<String>,
    pub cpu_flags: Vec<String>,
    pub cards: Vec<Card>,
    pub settings: Env,
    pub runs_this_boot: u64,
    pub check: Check,
    pub problems: Vec<Failure>,
    /// The IR of the shader on which the compiler crashed or hung.
    pub shader_ir: Option<String>,
    /// The model's speed for each kernel selection: `own` or `upstream`.
    #[serde(default)]
    pub speeds: BTreeMap<String, Speed>,
}
