//! Falls back to llama.cpp's kernels if they pass a self-test that the custom kernels fail.

use anyhow::Result;
use oldiron_formats::report::{Check, Evidence, Step};
use oldiron_hardware::failure::FailureClass;
use oldiron_protocol::Kernels;

use crate::run::settings::{ModelConfig, Run};
use crate::run::{environment, kernels};
use crate::verify::self_test::{self, Depth};

pub struct FallbackResult<'a> {
    pub check: Check,
    /// The same run with llama.cpp's kernels, if only that one passed.
    pub fallback_run: Option<Run<'a>>,
}

pub fn self_test<'a>(
    run: &Run<'a>,
    model_config: &ModelConfig,
    depth: Depth,
    on_step: &mut dyn FnMut(&Step),
) -> Result<FallbackResult<'a>> {
    let first = self_test::run(run, model_config, depth, on_step)?;
    // The simulated GPU executes no kernels, so the fallback would fail too.
    let may_fall_back =
        run.allows_kernel_fallback && environment::detect_evidence(run.bundle.plan()) != Evidence::SimulatedGpu;
    let failure =
        first.failure.as_ref().filter(|it| matches!(it.cause.class(), FailureClass::Output | FailureClass::Compiler));
    let Some(failure) = failure.filter(|_| may_fall_back) else {
        return Ok(FallbackResult { check: first, fallback_run: None });
    };

    let detail = format!("the bundle's own kernels failed ({}): {}", failure.cause, failure.detail);
    eprintln!("oldiron: {detail}\noldiron: testing llama.cpp's kernels");
    let upstream = run.with_kernels(Kernels::Upstream);
    let mut check = self_test::run(&upstream, model_config, depth, on_step)?;
    check.failed_dispatches.splice(..0, first.failed_dispatches);
    if !check.passed {
        return Ok(FallbackResult { check, fallback_run: None });
    }
    eprintln!(
        "oldiron: llama.cpp's kernels pass, so these settings use them from now on. Please send `ironctl report`, \
        made with {}=own.",
        kernels::VARIABLE
    );
    run.record_kernel_fallback(model_config, &detail);
    check.steps.insert(0, Step { name: "fallback".into(), passed: true, detail, seconds: 0.0 });
    Ok(FallbackResult { check, fallback_run: Some(upstream) })
}
