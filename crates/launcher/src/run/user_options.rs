//! The llama.cpp options that the user has set through flags, variables or `config.ini`.

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use oldiron_hardware::variables::Env;
use oldiron_protocol::report::{ExtraFile, SettingsReport};

use crate::run::engine_command::EngineCommand;
use crate::run::exit_status;

pub const MODEL: &str = "LLAMA_ARG_MODEL";
pub const DRAFT_MODEL: &str = "LLAMA_ARG_SPEC_DRAFT_MODEL";
pub const PROJECTOR: &str = "LLAMA_ARG_MMPROJ";
pub const OFFLINE: &str = "LLAMA_ARG_OFFLINE";
pub const HOST: &str = "LLAMA_ARG_HOST";
pub const DEVICE: &str = "LLAMA_ARG_DEVICE";
pub const FLASH_ATTENTION: &str = "LLAMA_ARG_FLASH_ATTN";
pub const BATCH: &str = "LLAMA_ARG_BATCH";
pub const UBATCH: &str = "LLAMA_ARG_UBATCH";
pub const CACHE_TYPE_K: &str = "LLAMA_ARG_CACHE_TYPE_K";
pub const CACHE_TYPE_V: &str = "LLAMA_ARG_CACHE_TYPE_V";

/// Devices for a draft model and for a vision projector.
const AUXILIARY_DEVICE_FLAGS: [&str; 2] = ["--spec-draft-device", "--mmproj-device"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GpuUsage {
    /// No computation, or only on the CPU.
    None,
    /// Only enumerates the devices.
    ListDevices,
    Compute,
}

/// The local paths of the models, after llama.cpp has downloaded those that a repository or a URL names.
#[derive(Clone, Debug, Default)]
pub struct Downloads {
    /// Only llama-bench has more than one. A repository that holds a router's preset has none.
    pub models: Vec<String>,
    pub draft: Option<String>,
    pub projector: Option<String>,
    /// Whether `--offline` gives the same paths, so that the program need not query the hub again.
    pub resolves_offline: bool,
}

/// The fields of a `SettingsReport`, which a flag parser of the launcher may fill too, and the downloads.
#[derive(Clone, Debug, Default)]
pub struct UserOptions {
    /// Keyed by each option's variable, or by its long flag if it has none.
    pub options: Env,
    /// A flag such as `--help`, with which the program prints something and exits. Empty if none.
    pub info_flag: String,
    /// The repository or URL of the main model, the draft model and the projector. Each is empty for a local file.
    pub remote_model: String,
    pub remote_draft: String,
    pub remote_projector: String,
    pub extra_files: Vec<ExtraFile>,
    pub downloads: Downloads,
}

impl UserOptions {
    /// Runs llama.cpp's own parser through `probe-settings`.
    pub fn probe(mut probe: EngineCommand, example: &str, arguments: &[OsString]) -> Result<Self> {
        probe.arg(example).args(arguments).disable_vulkan();
        let mut probe_settings = probe.into_command();
        probe_settings.stdin(Stdio::null());
        let engine = probe_settings.get_program().display().to_string();
        let output =
            probe_settings.output().with_context(|| format!("cannot start {engine} (on NixOS, use `nix run`)"))?;
        let log = String::from_utf8_lossy(&output.stderr);
        if output.status.code() == Some(1) {
            bail!("llama.cpp does not accept these settings: {}", log.trim());
        }
        if !output.status.success() {
            return Err(exit_status::classify_exit(output.status, &log, false).into());
        }
        let SettingsReport { options, info_flag, remote_model, remote_draft, remote_projector, extra_files } =
            serde_json::from_slice(&output.stdout).context("llama.cpp's parser gave no result")?;
        let downloads = Downloads::default();
        Ok(Self { options, info_flag, remote_model, remote_draft, remote_projector, extra_files, downloads })
    }

    /// A downloaded model's path overrides the option's value.
    pub fn get(&self, name: &str) -> Option<&str> {
        let downloaded = match name {
            MODEL => self.downloads.models.first(),
            DRAFT_MODEL => self.downloads.draft.as_ref(),
            PROJECTOR => self.downloads.projector.as_ref(),
            _ => None,
        };
        downloaded.or_else(|| self.options.get(name)).map(String::as_str)
    }

    /// False for a program that only prints something, or is the client of another server.
    pub fn loads_models(&self) -> bool {
        self.info_flag.is_empty() && self.get("--server-base").is_none()
    }

    /// `-ngl 0` still sends batches to the GPU: only `--device none` means the CPU. An RPC
    /// device is another machine's.
    pub fn get_gpu_usage(&self) -> GpuUsage {
        let is_none = |list: &str| list.split(',').all(|device| device == "none" || device.starts_with("RPC"));
        let only_cpu = self.get(DEVICE).is_some_and(is_none)
            && AUXILIARY_DEVICE_FLAGS.into_iter().all(|name| self.get(name).is_none_or(is_none));
        match self.info_flag.as_str() {
            "--list-devices" => GpuUsage::ListDevices,
            _ if self.loads_models() && !only_cpu => GpuUsage::Compute,
            _ => GpuUsage::None,
        }
    }

    /// Whether the user gave a number of GPU layers, so that a partial offload is intended.
    pub fn has_explicit_layer_count(&self) -> bool {
        let counts = ["LLAMA_ARG_N_GPU_LAYERS", "LLAMA_ARG_N_GPU_LAYERS_DRAFT"].map(|name| self.get(name));
        counts.into_iter().flatten().any(|count| count.starts_with(|first: char| first.is_ascii_digit()))
    }
}
