//! Launcher to engine.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Path;

/// The environment variable that holds an [`EngineConfig`].
pub const CONFIG_VARIABLE: &str = "OLDIRON_ENGINE_CONFIG";

/// All of the engine's configuration. A missing field has its default, because the engine also runs with no launcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct EngineConfig {
    /// `ironctl`, which handles `ironctl internal event JSON`.
    pub launcher: Option<Path>,
    /// The file to which events are appended, one per line, for a launcher that supervises this process.
    pub events_file: Option<Path>,
    /// The host's GPU families, as the Vulkan device names spell them. Other devices are hidden.
    pub gpu_families: Vec<String>,
    /// The directory of precompiled pipeline caches.
    pub shader_pack_directory: Option<Path>,
    /// The file that is read instead of /dev/kmsg and the journal.
    pub kernel_log_file: Option<Path>,
    /// How long the GPU may finish no work. 0 disables the timeout.
    pub stall_timeout_ms: u64,
    /// Holds this boot's total GPU work as a little-endian 64-bit counter that all processes share.
    pub work_counter_file: Option<Path>,
    /// The engine sends `RunCounted` whenever the counter passes a multiple of this. 0 disables the event.
    pub work_per_run: u64,
    /// Refuse to load a model of which no layer would be on the GPU.
    pub check_offload: bool,
    /// The user gave a number of GPU layers, which `check_offload` accepts even if it is 0.
    pub has_explicit_layer_count: bool,
    /// Enables the graph verifier, which appends its result for each dispatch to this file.
    pub dispatch_record_file: Option<Path>,
    pub kernels: Kernels,
    /// The maximum number of threads in a workgroup of the custom kernels: 256, 512 or 1024.
    pub max_workgroup_size: u32,
    /// For the probes and `warm`. A tool parses its own flags.
    pub context_params: ContextParams,
}

impl Default for EngineConfig {
    fn default() -> Self {
        Self {
            launcher: None,
            events_file: None,
            gpu_families: Vec::new(),
            shader_pack_directory: None,
            kernel_log_file: None,
            stall_timeout_ms: 120_000,
            work_counter_file: None,
            work_per_run: 0,
            check_offload: false,
            has_explicit_layer_count: false,
            dispatch_record_file: None,
            kernels: Kernels::Own,
            max_workgroup_size: 1024,
            context_params: ContextParams::default(),
        }
    }
}

impl EngineConfig {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every field is representable in JSON")
    }
}

/// `own` uses the custom kernels where they are faster, `always` wherever they apply, and `upstream` never.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Kernels {
    Own,
    Upstream,
    Always,
}

impl fmt::Display for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum FlashAttention {
    Auto,
    On,
    Off,
}

/// The fields of `llama_context_params` that select kernels. The defaults are llama.cpp's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct ContextParams {
    pub flash_attention: FlashAttention,
    pub ubatch_size: u32,
    /// A `ggml_type_name`. The engine validates both cache types, because only it knows them all.
    pub cache_type_k: String,
    pub cache_type_v: String,
}

impl Default for ContextParams {
    fn default() -> Self {
        Self {
            flash_attention: FlashAttention::Auto,
            ubatch_size: 512,
            cache_type_k: "f16".into(),
            cache_type_v: "f16".into(),
        }
    }
}
