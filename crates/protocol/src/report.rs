//! The result of each of the engine's probes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A value is None where it is not finite.
pub type Rows = Vec<Vec<Option<f64>>>;

/// The output of `probe-devices`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DevicesReport {
    pub devices: Vec<Device>,
    /// The paths of the shared libraries that the process has loaded.
    pub libraries: Vec<crate::Path>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Device {
    pub name: String,
    /// The PCI device ID.
    pub id: u32,
    /// The matching entry of `gpu_families`, or empty.
    pub family: String,
}

/// The output of `probe-logits`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LogitsReport {
    pub layers: u32,
    /// The number of layers on the GPU.
    pub offloaded: u32,
    pub cases: Vec<Case>,
}

/// The result of the whole test model, or of one family of kernels.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Case {
    pub name: String,
    pub rows: Rows,
}

/// The output of `probe-text`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TextReport {
    Text {
        text: String,
        tokens: Vec<u32>,
        /// For each token, the maximum logit minus the token's logit.
        logit_gaps: Vec<Option<f64>>,
    },
    /// For an embedding or reranking model.
    Embedding { rows: Rows },
}

/// The output of `probe-settings`: what the user has set in flags, variables and llama.cpp's `config.ini`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SettingsReport {
    /// Keyed by each option's variable, or by its long flag if it has none.
    pub options: BTreeMap<String, String>,
    /// A flag such as `--help`, with which the program prints something and exits. Empty if there is none.
    pub info_flag: String,
    /// The repository or URL of the main model. Like the next two, it is empty for a local file.
    pub remote_model: String,
    pub remote_draft: String,
    pub remote_projector: String,
    pub extra_files: Vec<ExtraFile>,
}

/// A shard of the model, a LoRA adapter or a control vector.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExtraFile {
    /// The flag that names it, without dashes or `-scaled`.
    pub option: String,
    pub path: String,
    pub scale: Option<f32>,
}

/// The result file of `probe-settings --download`. A path is null if the file does not exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DownloadReport {
    pub model: Option<String>,
    pub draft: Option<String>,
    pub projector: Option<String>,
    /// The repository holds a preset.ini, which makes the server a router.
    pub is_preset: bool,
    /// `--offline` gives the same paths, so the tool need not query the hub again.
    pub resolves_offline: bool,
}
