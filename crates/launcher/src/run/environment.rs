//! The engine's environment variables and its base `EngineConfig`.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use oldiron_formats::plan::RunPlan;
use oldiron_formats::report::Evidence;
use oldiron_hardware::compiler::{Compiler, build_radv_debug};
use oldiron_hardware::variables::{Env, MAX_WORKGROUP_SIZE, is_reserved_variable};
use oldiron_protocol::{self as protocol, EngineConfig, Kernels};

use crate::run::engine_command::EngineCommand;
use crate::run::kernel_settings::{self, ValidatedVariables};
use crate::run::{kernel_log, kernels};
use crate::state::boot::WORK_PER_RUN;
use crate::state::bundle::{Bundle, ENGINE};
use crate::state::variables;

const EMULATOR_LIBRARY: &str = "liboldiron_emulator.so";
const SHIM_LIBRARY: &str = "libamdgpu_noop_drm_shim.so";
const CERTIFICATE_PATHS: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"];
/// A run must not inherit these from another.
const NON_INHERITED_VARIABLES: [&str; 2] = [variables::SERVICE, "LLAMA_APP_CMD"];
/// Lists the booleans that were explicitly set to false. The engine must not inherit those, but a router's child needs
/// them to override its defaults.
const DISABLED_LIST_VARIABLE: &str = "OLDIRON_DISABLED";
/// Lists the variables that hold the launcher's defaults. A router's child inherits them, and must not treat them as
/// explicit values.
const DEFAULTED_LIST_VARIABLE: &str = "OLDIRON_DEFAULTED";

/// The library of this name that `simulate` or `emulate` has put into `LD_PRELOAD`.
fn find_preloaded_library(name: &str) -> Option<String> {
    let preloads = env::var("LD_PRELOAD").ok()?;
    preloads.split([':', ' ']).find(|library| library.ends_with(name)).map(Into::into)
}

/// The entries of `LD_PRELOAD` that a guarded run keeps: the emulator and the DRM shim.
pub fn get_preload_libraries() -> Option<String> {
    Some(Vec::from_iter([EMULATOR_LIBRARY, SHIM_LIBRARY].into_iter().filter_map(find_preloaded_library)).join(":"))
        .filter(|it| !it.is_empty())
}

/// Whether this process has a real, an emulated, a simulated or a software GPU.
pub fn detect_evidence(plan: &RunPlan) -> Evidence {
    if plan.is_software() {
        Evidence::SoftwareVulkan
    } else if find_preloaded_library(EMULATOR_LIBRARY).is_some() {
        Evidence::Emulated
    } else if find_preloaded_library(SHIM_LIBRARY).is_some() {
        Evidence::SimulatedGpu
    } else {
        Evidence::Target
    }
}

/// Set where there is no /lib64: on NixOS and in Nix's sandbox.
pub fn get_loader_path() -> Option<PathBuf> {
    env::var_os("OLDIRON_LOADER").filter(|path| !path.is_empty()).map(Into::into)
}

/// Whether the space-separated names in `list_variable` include `variable`.
fn is_listed(list_variable: &str, variable: &str) -> bool {
    env::var(list_variable).is_ok_and(|names| names.split(' ').any(|name| name == variable))
}

fn is_inherited_default(variable: &str) -> bool {
    is_listed(DEFAULTED_LIST_VARIABLE, variable)
}

/// The value that the host file or the user has given a variable.
pub fn get_explicit_value(plan: &RunPlan, variable: &str) -> Option<String> {
    let inherited =
        || env::var_os(variable).filter(|_| !is_inherited_default(variable)).map(|value| value.display().to_string());
    plan.env
        .get(variable)
        .cloned()
        .or_else(inherited)
        .or_else(|| is_listed(DISABLED_LIST_VARIABLE, variable).then(|| "0".into()))
}

fn create_engine_config(bundle: &Bundle, compiler: Compiler, values: &Env) -> EngineConfig {
    let plan = bundle.plan();
    let counts_work = detect_evidence(plan) != Evidence::SimulatedGpu;
    let max_workgroup_size = values.get(MAX_WORKGROUP_SIZE).and_then(|size| size.parse().ok());
    let defaults = EngineConfig::default();
    EngineConfig {
        launcher: Some(protocol::Path(bundle.root.join("bin/ironctl"))),
        gpu_families: plan.gpus().map(|gpu| gpu.device_name.clone()).collect(),
        shader_pack_directory: Some(protocol::Path(bundle.root.join("caches").join(compiler.to_string()))),
        kernel_log_file: kernel_log::get_override_path().map(protocol::Path),
        stall_timeout_ms: bundle.variables.stall_timeout.map_or(0, |timeout| timeout.as_millis() as u64),
        work_counter_file: counts_work.then(|| protocol::Path(bundle.boot.get_work_counter_path())),
        work_per_run: WORK_PER_RUN,
        max_workgroup_size: max_workgroup_size.unwrap_or(defaults.max_workgroup_size),
        ..defaults
    }
}

/// The whole environment of a run.
#[derive(Clone)]
pub struct Environment {
    engine: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    config: EngineConfig,
}

impl Environment {
    /// An inherited variable overrides its entry in `defaults`.
    pub fn new(bundle: &Bundle, compiler: Compiler, defaults: &Env) -> Result<Self> {
        let plan = bundle.plan();
        let mut resolved = BTreeMap::<OsString, OsString>::new();
        let mut set = |name: &dyn AsRef<OsStr>, value: &dyn AsRef<OsStr>| {
            resolved.insert(name.as_ref().into(), value.as_ref().into());
        };
        if let Some(certificates) = CERTIFICATE_PATHS.iter().find(|file| Path::new(file).exists()) {
            set(&"SSL_CERT_FILE", certificates);
        }
        defaults.iter().for_each(|(name, value)| set(name, value));
        let is_kept = |name: &str| {
            !is_reserved_variable(name) && !NON_INHERITED_VARIABLES.contains(&name) && !is_inherited_default(name)
        };
        env::vars_os()
            .filter(|(name, _)| is_kept(&name.to_string_lossy()))
            .for_each(|(name, value)| set(&name, &value));
        plan.env.iter().for_each(|(name, value)| set(name, value));

        let defaulted = defaults.keys().map(String::as_str).filter(|name| get_explicit_value(plan, name).is_none());
        set(&DEFAULTED_LIST_VARIABLE, &Vec::from_iter(defaulted).join(" "));

        let inherited_debug = env::var("RADV_DEBUG").ok();
        let debug_flags = [plan.env.get("RADV_DEBUG"), defaults.get("RADV_DEBUG"), inherited_debug.as_ref()];
        set(&"RADV_DEBUG", &build_radv_debug(compiler, debug_flags.into_iter().flatten().map(String::as_str)));
        set(&"VK_DRIVER_FILES", &bundle.root.join(plan.driver_manifest()));
        // The system's Vulkan layers would load the system's libraries.
        set(&"VK_LOADER_LAYERS_DISABLE", &"~all~");
        set(&"MESA_SHADER_CACHE_DIR", &bundle.cache.join("shaders"));
        if let Some(libraries) = get_preload_libraries() {
            set(&"LD_PRELOAD", &libraries);
        }
        if let Some(glibc) = get_loader_path().as_deref().and_then(Path::parent) {
            set(&"LD_LIBRARY_PATH", &glibc);
        }

        let ValidatedVariables { values, disabled } =
            ValidatedVariables::resolve(|name| get_explicit_value(plan, name), defaults)?;
        set(&DISABLED_LIST_VARIABLE, &disabled.join(" "));
        let config = create_engine_config(bundle, compiler, &values);
        resolved.retain(|name, _| !name.to_str().is_some_and(kernel_settings::is_validated_variable));
        resolved.extend(values.into_iter().map(|(name, value)| (name.into(), value.into())));
        Ok(Self { engine: bundle.root.join(ENGINE), variables: resolved, config })
    }

    /// Also sets the user's variable, which a router's child inherits and the cache keys include.
    pub fn set_kernels(&mut self, selection: Kernels) {
        self.variables.insert(kernels::VARIABLE.into(), selection.to_string().into());
        self.config.kernels = selection;
    }

    /// `name` is one of the engine's tools or probes.
    pub fn create_engine_command(&self, name: &str) -> EngineCommand {
        let mut command = Command::new(get_loader_path().as_ref().unwrap_or(&self.engine));
        command.args(get_loader_path().map(|_| &self.engine)).arg(name).env_clear().envs(&self.variables);
        EngineCommand::new(command, self.config.clone())
    }

    /// The variables that configure the driver or the kernels.
    pub fn get_gpu_variables(&self) -> Env {
        let resolved =
            self.variables.iter().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
        resolved.filter(|(name, _)| kernel_settings::is_gpu_variable(name)).collect()
    }
}
