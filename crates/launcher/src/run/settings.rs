//! The settings that a run will use. The guard, the self-test, warming, timing and reports all
//! read this one value.
//!
//! In increasing precedence: the host's defaults, tuning, llama.cpp's `config.ini`, the user's
//! variables, the host file's `env`, and flags.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oldiron_formats::tuning::Settings;
use oldiron_hardware::compiler::Compiler;
use oldiron_hardware::failure::Failure;
use oldiron_hardware::variables::Env;
use oldiron_protocol::{self as protocol, ContextParams, FlashAttention, Kernels};

use crate::run::engine_command::EngineCommand;
use crate::run::environment::{self, Environment};
use crate::run::programs::{self, Parser, Program};
use crate::run::user_options::{
    BATCH, CACHE_TYPE_K, CACHE_TYPE_V, DRAFT_MODEL, FLASH_ATTENTION, GpuUsage, MODEL, OFFLINE, UBATCH, UserOptions,
};
use crate::run::{bench_flags, cpu, dispatch_record, download, kernel_settings, kernels, memory, model, worker_flags};
use crate::state::bundle::Bundle;
use crate::state::directories;

/// llama.cpp's default.
const DEFAULT_BATCH_SIZE: u32 = 2048;

/// A model, and the llama.cpp options that select its kernels.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct ModelConfig {
    /// None if the model is unknown, or is not a local GGUF file.
    pub model: Option<PathBuf>,
    /// The value of each of `kernel_settings::list_context_options`, keyed by its variable.
    pub options: Env,
}

impl ModelConfig {
    fn new(settings: &Env) -> Self {
        let get_size = |name: &str| settings.get(name)?.parse().ok().filter(|size: &u32| *size > 0);
        let mut options = Env::new();
        for (option, default) in kernel_settings::list_context_options() {
            let value = if option.variable == UBATCH {
                let size = get_size(UBATCH).unwrap_or_else(|| default.parse().expect("the default is a number"));
                size.min(get_size(BATCH).unwrap_or(DEFAULT_BATCH_SIZE)).to_string()
            } else {
                settings.get(option.variable).map_or(default, String::as_str).into()
            };
            options.insert(option.variable.into(), value);
        }
        Self {
            model: settings.get(MODEL).map(PathBuf::from).filter(|path| model::require_model(path).is_ok()),
            options,
        }
    }

    pub fn to_context_params(&self) -> ContextParams {
        ContextParams {
            // The spellings of llama.cpp's `is_truthy` and `is_falsey`. A host's default is not normalized.
            flash_attention: match self.options[FLASH_ATTENTION].as_str() {
                "on" | "enabled" | "true" | "1" => FlashAttention::On,
                "off" | "disabled" | "false" | "0" => FlashAttention::Off,
                _ => FlashAttention::Auto,
            },
            ubatch_size: self.options[UBATCH].parse().expect("`new` wrote a number"),
            cache_type_k: self.options[CACHE_TYPE_K].clone(),
            cache_type_v: self.options[CACHE_TYPE_V].clone(),
        }
    }
}

impl fmt::Display for ModelConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = kernel_settings::list_context_options()
            .map(|(option, _)| format!("{} {}", option.short_flag, self.options[option.variable]));
        f.write_str(&Vec::from_iter(flags).join(" "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Device {
    /// All of the host's GPUs.
    Gpu,
    /// The GPU with this index.
    OneGpu(usize),
    Cpu,
}

#[derive(Clone)]
pub struct Run<'a> {
    pub bundle: &'a Bundle,
    pub compiler: Compiler,
    pub user_options: UserOptions,
    pub environment: Environment,
    /// The configuration of the main model.
    pub model_config: ModelConfig,
    /// The configurations of a draft model, or of llama-bench's further combinations.
    other_model_configs: Vec<ModelConfig>,
    /// None if the bundle has no custom kernels for its GPUs.
    pub kernels: Option<Kernels>,
    /// The custom kernels are selected by default, not explicitly.
    pub allows_kernel_fallback: bool,
    program: &'static Program,
    tuned: Settings,
    /// The launcher's arguments, which precede the user's `arguments`.
    added_arguments: Vec<OsString>,
    arguments: Vec<OsString>,
    gpu_usage: GpuUsage,
}

fn parse_user_options(bundle: &Bundle, program: &Program, arguments: &[OsString]) -> Result<UserOptions> {
    Ok(match &program.parser {
        Parser::Common { example } => {
            let probe = Environment::new(bundle, bundle.settings.compiler, &Env::new())?
                .create_engine_command("probe-settings");
            // An engine that lacks a library, or is built for another CPU, cannot report that itself.
            let find_bundle_failure =
                || cpu::check_features(bundle.plan()).err().or_else(|| bundle.find_missing_file());
            UserOptions::probe(probe, example, arguments)
                .map_err(|error| find_bundle_failure().map_or(error, Into::into))?
        }
        Parser::Bench => bench_flags::parse(arguments),
        Parser::Worker => worker_flags::parse(arguments)?,
        Parser::None => UserOptions::default(),
    })
}

/// The host's defaults and the tuned settings, without the options that the user has set.
fn build_default_env(bundle: &Bundle, tuned: &Settings, user_options: &UserOptions) -> Env {
    let mut defaults = bundle.plan().defaults.clone();
    defaults.extend(memory::build_default_env(bundle.plan(), user_options.get(MODEL).map(Path::new)));
    defaults.extend(tuned.env.clone());
    defaults.retain(|name, _| user_options.get(name).is_none());
    // llama.cpp refuses a quantized V cache, and splitting by tensor, without flash attention.
    let mut value_types =
        [CACHE_TYPE_V, "LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_V"].into_iter().filter_map(|name| user_options.get(name));
    let is_quantized = |list: &str| list.contains('q');
    if value_types.any(is_quantized) || user_options.get("LLAMA_ARG_SPLIT_MODE") == Some("tensor") {
        defaults.remove(FLASH_ATTENTION);
    }
    defaults
}

fn derive_draft_settings(settings: &Env) -> Option<Env> {
    let mut draft = settings.clone();
    draft.retain(|name, _| name != CACHE_TYPE_K && name != CACHE_TYPE_V);
    for (name, value) in settings {
        let rest = name.strip_prefix("LLAMA_ARG_SPEC_DRAFT_");
        draft.extend(rest.map(|rest| (format!("LLAMA_ARG_{}", rest.trim_start_matches("N_")), value.clone())));
    }
    settings.contains_key(DRAFT_MODEL).then_some(draft)
}

impl<'a> Run<'a> {
    pub fn resolve(bundle: &'a Bundle, program: &str, arguments: &[OsString]) -> Result<Self> {
        let program = programs::find_program(program)?;
        Self::new(bundle, &bundle.settings, program, arguments, parse_user_options(bundle, program, arguments)?)
    }

    /// Resolves the settings that llama-server would use with `model` and `flags`.
    pub fn for_model(bundle: &'a Bundle, tuned: &Settings, model: Option<&Path>, flags: &[OsString]) -> Result<Self> {
        model.map(model::require_model).transpose()?;
        let server = programs::find_program("llama-server")?;
        let user_options = match parse_user_options(bundle, server, flags) {
            // The engine is broken. The self-test's steps give the more precise diagnosis.
            Err(error) if error.is::<Failure>() && flags.is_empty() => UserOptions::default(),
            user_options => user_options?,
        };
        let mut run = Self::new(bundle, tuned, server, flags, user_options)?;
        run.model_config.model = model.map(Into::into);
        Ok(run)
    }

    /// Like `for_model`, but without `model` it takes the model that a server with these `flags` would load, and it
    /// downloads every model that they name. With no flags, a model in `config.ini` is ignored.
    pub fn resolve_with_downloads(bundle: &'a Bundle, model: Option<&Path>, flags: &[OsString]) -> Result<Self> {
        if flags.is_empty() {
            return Self::for_model(bundle, &bundle.settings, model, flags);
        }
        model.map(model::require_model).transpose()?;
        // `model` overrides each other way to name the main model.
        let overrides = model.map(|model| model::build_arguments(model, &["-hf", "", "-mu", "", "-dr", ""]));
        let arguments = [flags, &overrides.unwrap_or_default()].concat();
        let mut run = Self::resolve(bundle, "llama-server", &arguments)?.download_models()?;
        let remote_model = &run.user_options.remote_model;
        ensure!(
            remote_model.is_empty() || run.user_options.get(MODEL).is_some() || !run.user_options.loads_models(),
            "{remote_model} holds a preset for a router: name one of its models instead"
        );
        run.model_config.model = model.or(run.user_options.get(MODEL).map(Path::new)).map(Into::into);
        run.model_config.model.as_deref().map(model::require_model).transpose()?;
        Ok(run)
    }

    pub fn has_remote_models(&self) -> bool {
        download::is_required(&self.user_options)
    }

    /// Downloads the models that a repository or a URL names, and returns this run with their files as its models.
    pub fn download_models(&self) -> Result<Self> {
        if !self.has_remote_models() {
            return Ok(self.clone());
        }
        let Self { bundle, program, tuned, arguments, user_options, environment, .. } = self;
        let downloads = download::download_models(environment, &program.parser, arguments, user_options)?;
        Self::new(bundle, tuned, program, arguments, UserOptions { downloads, ..user_options.clone() })
    }

    /// Resolves the kernel selection again, because a self-test may have recorded a fallback.
    pub fn reselect_kernels(&self) -> Result<Self> {
        let run = Self::new(self.bundle, &self.tuned, self.program, &self.arguments, self.user_options.clone())?;
        Ok(Self { model_config: self.model_config.clone(), ..run })
    }

    fn new(
        bundle: &'a Bundle,
        tuned: &Settings,
        program: &'static Program,
        arguments: &[OsString],
        user_options: UserOptions,
    ) -> Result<Self> {
        let mut defaults = build_default_env(bundle, tuned, &user_options);
        let explicit_kernels = kernels::SYNTAX.parse(
            kernels::VARIABLE,
            &environment::get_explicit_value(bundle.plan(), kernels::VARIABLE).unwrap_or_default(),
        )?;
        // Listed among the defaults, so that a router's children decide for themselves.
        let default_kernels =
            kernels::SYNTAX.parse(kernels::VARIABLE, defaults.entry(kernels::VARIABLE.into()).or_default())?;
        let environment = Environment::new(bundle, tuned.compiler, &defaults)?;
        // The program then loads the very files that were tested, and does not wait for the hub a second time.
        let needs_offline_flag = user_options.downloads.resolves_offline && user_options.get(OFFLINE).is_none();
        let mut added_arguments = Vec::from_iter(needs_offline_flag.then(|| "--offline".into()));
        let all_settings = if program.parser == Parser::Bench {
            // llama-bench reads no variables, so the host's are passed as flags.
            let host_variables = bundle.plan().env.iter().filter(|(name, _)| user_options.get(name).is_none());
            defaults.extend(host_variables.map(|(name, value)| (name.clone(), value.clone())));
            defaults.remove(MODEL);
            added_arguments.extend(bench_flags::format_flags(&defaults));
            defaults.extend(user_options.options.clone());
            bench_flags::list_combinations(&defaults, &user_options.downloads.models)?
        } else {
            defaults.extend(user_options.options.clone());
            defaults.extend(
                [MODEL, DRAFT_MODEL].iter().filter_map(|&name| Some((name.into(), user_options.get(name)?.into()))),
            );
            let draft = derive_draft_settings(&defaults);
            [defaults].into_iter().chain(draft).collect()
        };
        let mut model_configs = all_settings.iter().map(ModelConfig::new);
        let mut run = Self {
            kernels: None,
            allows_kernel_fallback: false,
            model_config: model_configs.next().unwrap_or_else(|| ModelConfig::new(&Env::new())),
            other_model_configs: model_configs.collect(),
            gpu_usage: if program.parser == Parser::None { GpuUsage::None } else { user_options.get_gpu_usage() },
            compiler: tuned.compiler,
            bundle,
            user_options,
            environment,
            program,
            tuned: tuned.clone(),
            added_arguments,
            arguments: arguments.to_vec(),
        };
        if !kernels::has_custom_kernels(bundle.plan()) {
            run.environment.set_kernels(Kernels::Upstream);
            return Ok(run);
        }
        let has_fallen_back = || {
            run.list_model_configs().any(|model_config| {
                bundle.bundle_records.read(&run.get_fallback_record_name(model_config)).next().is_some()
            })
        };
        Ok(match explicit_kernels.or(default_kernels) {
            Some(kernels) => run.with_kernels(kernels),
            None if has_fallen_back() => run.with_kernels(Kernels::Upstream),
            None => Self { allows_kernel_fallback: true, ..run.with_kernels(Kernels::Own) },
        })
    }

    pub fn with_kernels(&self, kernels: Kernels) -> Self {
        let mut run = Self { kernels: Some(kernels), allows_kernel_fallback: false, ..self.clone() };
        run.environment.set_kernels(kernels);
        run
    }

    /// The record exists if the custom kernels have failed in this bundle under these settings.
    fn get_fallback_record_name(&self, model_config: &ModelConfig) -> String {
        let mut gpu_variables = self.environment.get_gpu_variables();
        gpu_variables.remove(kernels::VARIABLE);
        let settings = BuildHasherDefault::<DefaultHasher>::new().hash_one((gpu_variables, &model_config.options));
        format!("upstream-kernels-{settings:016x}")
    }

    pub fn record_kernel_fallback(&self, model_config: &ModelConfig, reason: &str) {
        // If the write fails, the custom kernels are only tested again.
        let _ = directories::write_atomically(
            &self.bundle.bundle_records.writable.join(self.get_fallback_record_name(model_config)),
            reason.as_bytes(),
        );
    }

    pub fn list_model_configs(&self) -> impl Iterator<Item = &ModelConfig> {
        [&self.model_config].into_iter().chain(&self.other_model_configs)
    }

    pub fn uses_gpu(&self) -> bool {
        self.gpu_usage == GpuUsage::Compute
    }

    pub fn supports_rpc_workers(&self) -> bool {
        matches!(self.program.parser, Parser::Common { .. } | Parser::Bench)
    }

    /// The tool's command, with no guard.
    pub fn create_command(&self) -> EngineCommand {
        let mut command = self.environment.create_engine_command(&self.program.name);
        command.args(&self.added_arguments).args(&self.arguments);
        if self.gpu_usage == GpuUsage::None {
            command.disable_vulkan();
        }
        command.config.has_explicit_layer_count = self.user_options.has_explicit_layer_count();
        command
    }

    /// Turns on the engine's part of the guard in `command`: the offload check and, on a GPU, the graph verifier.
    pub fn enable_engine_guard(&self, command: &mut EngineCommand, device: Device) {
        command.config.check_offload = true;
        if device != Device::Cpu {
            let path = dispatch_record::get_path(self.bundle, &self.environment);
            command.config.dispatch_record_file = Some(protocol::Path(path));
        }
    }

    /// One of the engine's probes, under this run's settings.
    pub fn create_probe(&self, name: &str, model_config: &ModelConfig) -> EngineCommand {
        let mut command = self.environment.create_engine_command(name);
        command.config.context_params = model_config.to_context_params();
        command
    }

    /// A probe whose first arguments are a model and a device.
    pub fn create_device_probe(
        &self,
        device: Device,
        name: &str,
        model_config: &ModelConfig,
        model: impl AsRef<OsStr>,
    ) -> EngineCommand {
        let mut command = self.create_probe(name, model_config);
        match device {
            Device::Gpu => command.arg(model).arg("gpu"),
            Device::OneGpu(index) => command.arg(model).arg("gpu").env("GGML_VK_VISIBLE_DEVICES", index.to_string()),
            Device::Cpu => command.arg(model).arg("none").disable_vulkan(),
        };
        command
    }
}
