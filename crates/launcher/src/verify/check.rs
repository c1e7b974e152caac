//! `ironctl check`: the whole self-test, step by step.

use anyhow::Result;
use oldiron_formats::report::{Check, Evidence, ShaderCache, Step};
use oldiron_hardware::failure::{Cause, Failure, FailureClass};

use crate::run::kernel_log;
use crate::run::settings::{ModelConfig, Run};
use crate::state::bundle::Bundle;
use crate::verify::fallback::{self, FallbackResult};
use crate::verify::self_test::Depth;
use crate::verify::{failed_check, guard};

/// False for incompatible flags and for a corrupt or oversized model. Also false for a wedged GPU, which the kernel log
/// already blocks until the next reboot.
fn is_bundle_failure(run: &Run<'_>, failure: &Failure) -> bool {
    let may_be_model_failure = failure.cause == Cause::CpuFallback
        || matches!(failure.cause.class(), FailureClass::Model | FailureClass::Memory);
    let is_model_failure = may_be_model_failure && run.model_config.model.is_some();
    !is_model_failure
        && failure.cause.class() != FailureClass::Usage
        && !matches!(failure.cause, Cause::Failed | Cause::GpuWedged)
}

/// Checks under the settings of a run with no flags.
pub fn run_with_defaults(bundle: &Bundle, print: bool) -> Result<Check> {
    run(&Run::for_model(bundle, &bundle.settings, None, &[])?, Depth::Full, print)
}

/// Tests the main model to `depth` and then the draft model, and records a pass for each.
fn test_models(run: &Run<'_>, depth: Depth, on_step: &mut dyn FnMut(&Step)) -> Result<Check> {
    let logged_faults = kernel_log::read_logged_faults();
    let test_model = |run: &Run<'_>, model_config: &ModelConfig, depth: Depth, on_step: &mut dyn FnMut(&Step)| {
        let FallbackResult { check, fallback_run } = fallback::self_test(run, model_config, depth, on_step)?;
        if check.passed && depth != Depth::Device {
            run.bundle.boot.record_pass(guard::compute_cache_key(
                fallback_run.as_ref().unwrap_or(run),
                model_config,
                &logged_faults,
            ));
        }
        anyhow::Ok(check)
    };
    let mut check = test_model(run, &run.model_config, depth, on_step)?;
    let draft = run
        .list_model_configs()
        .skip(1)
        .find_map(|model_config| Some((model_config, model_config.model.as_ref()?.file_name()?)));
    if let Some((model_config, file_name)) = draft.filter(|_| check.passed && depth != Depth::Device) {
        let step = Step { name: "draft".into(), passed: true, detail: file_name.display().to_string(), seconds: 0.0 };
        on_step(&step);
        // It has no text step, because a draft head cannot generate without its main model.
        let Check { passed, failure, steps, .. } =
            test_model(&run.reselect_kernels()?, model_config, Depth::Guard, on_step)?;
        check.steps.extend([step].into_iter().chain(steps));
        (check.passed, check.failure) = (passed, failure);
    }
    Ok(check)
}

/// Its result overrides the guard's cached one.
pub fn run(run: &Run<'_>, depth: Depth, print: bool) -> Result<Check> {
    let bundle = run.bundle;
    let check = test_models(run, depth, &mut |step| {
        if print {
            println!("{:4}  {:9}  {}", if step.passed { "ok" } else { "FAIL" }, step.name, step.detail);
        }
    })?;
    match &check.failure {
        None if depth == Depth::Device => {}
        None => failed_check::clear(bundle),
        Some(failure) => {
            bundle.boot.invalidate_self_tests();
            if is_bundle_failure(run, failure) {
                failed_check::record(bundle, failure);
            }
        }
    }
    if print {
        for description in &check.failed_dispatches {
            println!("dispatch turned off, because it differs from the unfused result: {description}");
        }
        let ShaderCache { hits, misses, rejected_packs } = check.shader_cache;
        if hits + misses > 0 {
            println!("shader cache: {hits} hits, {misses} misses, {rejected_packs} shipped caches from another driver");
        }
        let platform = match check.evidence {
            Evidence::SimulatedGpu => "the simulated GPU",
            Evidence::SoftwareVulkan => "software Vulkan",
            Evidence::Emulated => "the emulated GPU",
            Evidence::Target => "this machine",
        };
        match &check.failure {
            None => println!("passed on {platform}"),
            Some(failure) => println!("failed on {platform} {failure}"),
        }
    }
    Ok(check)
}
