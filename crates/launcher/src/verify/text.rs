//! Compares a real model's output on the GPU and on the CPU.

use std::path::Path;

use anyhow::Result;
use oldiron_hardware::failure::{Cause, Failure, FailureClass};
use oldiron_protocol::report::TextReport;

use crate::run::settings::{Device, Run};
use crate::run::supervisor::SupervisedProcess;
use crate::verify::logits::{self, MODEL_TOLERANCE};

/// Long enough to go through the batched shaders.
const PROMPT: &str = "The capital of Spain is Madrid. The capital of Italy is Rome. The capital of Japan is Tokyo. \
    The capital of Egypt is Cairo. The capital of Peru is Lima. The capital of France is";
const TOKEN_COUNT: usize = 8;
/// Rounding changes a logit by tenths, whereas a garbage token is 5 or more below the maximum.
const MAX_LOGIT_GAP: f64 = 1.5;
/// A large model on a slow CPU prints nothing for minutes.
pub const MODEL_TIMEOUT_FACTOR: u32 = 10;
/// The start of the step's detail text for an embedding model.
pub const EMBEDDINGS_PREFIX: &str = "embeddings";
const REMEDIATION: &str = "Reboot; then try a bundle with the other compiler, and send `ironctl report --model`.";

fn is_empty(report: &TextReport) -> bool {
    match report {
        TextReport::Text { text, .. } => text.trim().is_empty(),
        TextReport::Embedding { rows } => rows.iter().flatten().all(|value| *value == Some(0.0)),
    }
}

fn get_tokens(report: &TextReport) -> &[u32] {
    match report {
        TextReport::Text { tokens, .. } => tokens,
        TextReport::Embedding { .. } => &[],
    }
}

fn run_text_probe(device: Device, run: &Run<'_>, model: &Path, forced_tokens: &[u32]) -> Result<TextReport> {
    let mut command = run.create_device_probe(device, "probe-text", &run.model_config, model);
    command.arg(PROMPT).arg(TOKEN_COUNT.to_string()).args(forced_tokens.iter().map(u32::to_string));
    run.enable_engine_guard(&mut command, device);
    let output: TextReport =
        SupervisedProcess::start(run.bundle, command)?.scale_timeout(MODEL_TIMEOUT_FACTOR).wait_for_report()?;
    if is_empty(&output) {
        let device_name = if device == Device::Gpu { "GPU" } else { "CPU" };
        return Err(Failure::new(Cause::EmptyOutput, format!("the {device_name} wrote nothing"))
            .with_remediation(REMEDIATION)
            .into());
    }
    Ok(output)
}

/// Whether a corrupt model could cause `error`.
fn may_be_model_failure(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<Failure>().map(|failure| failure.cause);
    cause.is_some_and(|it| {
        it.class() == FailureClass::Output || matches!(it, Cause::NotFinite | Cause::Crash | Cause::Failed)
    })
}

/// A failure that also occurs on the CPU is not caused by the GPU.
fn attribute_to_model(model: &Path, on_cpu: anyhow::Error) -> anyhow::Error {
    match on_cpu.downcast_ref::<Failure>().filter(|_| may_be_model_failure(&on_cpu)) {
        Some(failure) => {
            let detail = format!("{} fails without the GPU too: {}", model.display(), failure.detail);
            Failure::new(Cause::BadModel, detail).into()
        }
        None => on_cpu,
    }
}

/// The CPU scores the GPU's tokens (teacher forcing), because two independent generations would diverge at the first
/// near tie. Returns the step's detail text.
pub fn verify(run: &Run<'_>, model: &Path) -> Result<String> {
    let on_cpu = |forced_tokens| {
        run_text_probe(Device::Cpu, run, model, forced_tokens).map_err(|it| attribute_to_model(model, it))
    };
    let gpu = match run_text_probe(Device::Gpu, run, model, &[]) {
        Err(error) if may_be_model_failure(&error) => return on_cpu(&[]).and(Err(error)),
        output => output?,
    };
    let create_failure =
        |detail: String| Err(Failure::new(Cause::WrongAnswer, detail).with_remediation(REMEDIATION).into());
    match (&gpu, on_cpu(get_tokens(&gpu))?) {
        (TextReport::Text { text, .. }, TextReport::Text { logit_gaps, .. }) => {
            let is_likely = logit_gaps.iter().all(|gap| gap.is_some_and(|it| it <= MAX_LOGIT_GAP));
            let text = format!("{:?}", text.trim());
            if is_likely { Ok(text) } else { create_failure(format!("the GPU wrote {text}, which the CPU would not")) }
        }
        (TextReport::Embedding { rows }, TextReport::Embedding { rows: reference }) => {
            let error = logits::compute_relative_error(rows, &reference);
            let detail = format!("{EMBEDDINGS_PREFIX} {}", logits::format_error(error, MODEL_TOLERANCE));
            if error <= MODEL_TOLERANCE { Ok(detail) } else { create_failure(detail) }
        }
        _ => create_failure("one device generated text and the other embeddings".into()),
    }
}
