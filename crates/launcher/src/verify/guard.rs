//! Runs the self-test before a run, once per boot for each model and each set of settings.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::Result;
use oldiron_hardware::diagnose::Finding;
use oldiron_hardware::failure::{Cause, Failure};
use oldiron_util::home;

use crate::run::engine_command::EngineCommand;
use crate::run::settings::{Device, ModelConfig, Run};
use crate::run::{cpu, environment, kernel_log};
use crate::state::variables::UNCHECKED;
use crate::verify::failed_check;
use crate::verify::fallback::{self, FallbackResult};
use crate::verify::self_test::{self, Depth};

/// The reason why the guard refused a run.
#[derive(Debug)]
pub struct Refusal(Failure);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(failure) = self;
        let is_cpu_usable = failure.cause != Cause::IllegalInstruction;
        let cpu_hint = if is_cpu_usable { "; to use the CPU, pass --device none" } else { "" };
        write!(f, "refused {failure}\n  To run llama.cpp anyway, set {UNCHECKED}=1{cpu_hint}.")
    }
}

impl std::error::Error for Refusal {}

pub fn as_refusal(error: anyhow::Error) -> anyhow::Error {
    error.downcast().map_or_else(|other| other, |failure| Refusal(failure).into())
}

/// Hashes the file's metadata, which changes whenever its contents do.
fn hash_file(path: &Path, hasher: &mut DefaultHasher) {
    fs::metadata(path).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())).hash(hasher);
}

fn list_render_nodes() -> Vec<PathBuf> {
    let nodes = fs::read_dir("/sys/class/drm").into_iter().flatten().flatten();
    let render_nodes = nodes.filter(|node| node.file_name().as_encoded_bytes().starts_with(b"renderD"));
    let mut gpus: Vec<_> = render_nodes.filter_map(|node| fs::read_link(node.path()).ok()).collect();
    gpus.sort();
    gpus
}

/// The key of a cached pass. It covers every input that could change the self-test's result.
pub fn compute_cache_key(run: &Run<'_>, model_config: &ModelConfig, logged_faults: &[Finding]) -> u64 {
    let bundle = run.bundle;
    let mut hasher = DefaultHasher::new();
    (&bundle.manifest.id, &bundle.root, environment::detect_evidence(bundle.plan()) as u8).hash(&mut hasher);
    (run.environment.get_gpu_variables(), &model_config.options, environment::get_loader_path(), list_render_nodes())
        .hash(&mut hasher);
    (bundle.boot.get_fault_count(), logged_faults.iter().map(|fault| fault.count).sum::<u64>()).hash(&mut hasher);
    let driver_settings =
        home::get_home_directory().map(|home| home.join(".drirc")).into_iter().chain(["/etc/drirc".into()]);
    let files = bundle.list_essential_files().map(|name| bundle.root.join(name)).chain(driver_settings);
    files
        .chain(self_test::get_user_model(run, model_config).map(Into::into))
        .for_each(|file| hash_file(&file, &mut hasher));
    hasher.finish()
}

/// Returns the command that has passed, which uses llama.cpp's kernels after a fallback.
fn require_pass(run: &Run<'_>, logged_faults: &[Finding]) -> Result<EngineCommand> {
    let boot = &run.bundle.boot;
    for model_config in run.list_model_configs() {
        let cache_key = compute_cache_key(run, model_config, logged_faults);
        let lock = (!boot.has_passed(cache_key)).then(|| boot.lock());
        if boot.has_passed(cache_key) {
            continue;
        }
        eprintln!("oldiron: testing the GPU, once in this boot for this model and these settings");
        let FallbackResult { check, fallback_run } = fallback::self_test(run, model_config, Depth::Guard, &mut |_| ())?;
        if let Some(failure) = check.failure {
            return Err(Refusal(failure).into());
        }
        boot.record_pass(
            fallback_run.as_ref().map_or(cache_key, |run| compute_cache_key(run, model_config, logged_faults)),
        );
        drop(lock);
        if let Some(run) = fallback_run {
            return require_pass(&run, logged_faults);
        }
    }
    let mut command = run.create_command();
    run.enable_engine_guard(&mut command, Device::Gpu);
    Ok(command)
}

/// Refuses a run for the reasons that need no self-test and no model. Returns the faults in the kernel log.
pub fn check_preconditions(run: &Run<'_>) -> Result<Vec<Finding>> {
    cpu::check_features(run.bundle.plan()).map_err(Refusal)?;
    if !run.uses_gpu() {
        return Ok(Vec::new());
    }
    let logged_faults = kernel_log::read_logged_faults();
    match kernel_log::find_wedge(&logged_faults).or_else(|| failed_check::read_failure(run.bundle)) {
        Some(failure) => Err(Refusal(failure).into()),
        None => Ok(logged_faults),
    }
}

/// The run's command, once the GPU has passed under the run's settings.
pub fn create_command(run: &Run<'_>) -> Result<EngineCommand> {
    if run.bundle.variables.is_unchecked {
        return Ok(run.create_command());
    }
    let logged_faults = check_preconditions(run)?;
    if run.uses_gpu() { require_pass(run, &logged_faults) } else { Ok(run.create_command()) }
}
