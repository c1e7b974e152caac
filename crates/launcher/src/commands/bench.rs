//! `ironctl bench`: measures a model's speed, after verifying its output.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use oldiron_formats::report::Check;
use oldiron_formats::tuning::Speed;
use oldiron_protocol::Kernels;
use serde::Deserialize;

use crate::commands::output;
use crate::run::memory;
use crate::run::settings::{Device, Run};
use crate::run::supervisor::SupervisedProcess;
use crate::run::{bench_flags, run_limit};
use crate::state::bundle::Bundle;
use crate::verify::fallback::{self, FallbackResult};
use crate::verify::self_test::{self, Depth};
use crate::verify::{failed_check, text};

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Workload {
    /// The number of prompt tokens
    #[arg(short, long, default_value_t = Workload::DEFAULT.prompt, value_parser = clap::value_parser!(u32).range(1..))]
    pub prompt: u32,
    /// The number of tokens to generate
    #[arg(short = 'n', long, default_value_t = Workload::DEFAULT.generate, value_parser = clap::value_parser!(u32).range(1..))]
    pub generate: u32,
}

impl Workload {
    pub const DEFAULT: Self = Self { prompt: 128, generate: 64 };
}

#[derive(Deserialize)]
struct Row {
    n_gen: u32,
    avg_ts: f64,
    model_size: u64,
}

pub struct Timing {
    pub speed: Speed,
    weight_bytes: u64,
}

/// Times the model with the settings that were verified. A `workload.generate` of 0 selects embedding mode.
fn run_benchmark(run: &Run<'_>, model: &Path, workload: Workload, device: Device) -> Result<Timing> {
    let mut command = run.environment.create_engine_command("llama-bench");
    command
        .arg("-m")
        .arg(model)
        .args(bench_flags::format_flags(&run.model_config.options))
        .args(["-r", "3", "-o", "json"]);
    command.args(["-p", &workload.prompt.to_string(), "-n", &workload.generate.to_string()]);
    run.enable_engine_guard(&mut command, device);
    if workload.generate == 0 {
        command.args(["--embeddings", "1"]);
    }
    if device == Device::Cpu {
        command.args(["--device", "none"]).disable_vulkan();
    }
    let output = SupervisedProcess::start(run.bundle, command)?
        .scale_timeout(text::MODEL_TIMEOUT_FACTOR)
        .wait_for_output(|_| ())?;
    let rows: Vec<Row> = serde_json::from_slice(&output).context("llama-bench gave no result")?;
    let prompt = rows.iter().find(|row| row.n_gen == 0).context("llama-bench gave no result")?;
    let generation = rows.iter().find(|row| row.n_gen > 0).map_or(0.0, |row| row.avg_ts);
    Ok(Timing { speed: Speed { prompt: prompt.avg_ts, generation }, weight_bytes: prompt.model_size })
}

pub struct Measurement {
    check: Check,
    /// The requested workload, reduced to what the model supports.
    workload: Workload,
    pub kernels: Option<Kernels>,
    pub on_gpu: Timing,
}

/// Returns the `Failure` of `check` if it has one, and otherwise times `run`.
fn benchmark_if_passed(run: &Run<'_>, mut check: Check, model: &Path, mut workload: Workload) -> Result<Measurement> {
    if let Some(failure) = check.failure.take() {
        return Err(failure.into());
    }
    if check.steps.last().is_some_and(|step| step.detail.starts_with(text::EMBEDDINGS_PREFIX)) {
        // Such a model takes a whole input in one batch.
        workload =
            Workload { prompt: workload.prompt.min(run.model_config.to_context_params().ubatch_size), generate: 0 };
    }
    Ok(Measurement { check, workload, kernels: run.kernels, on_gpu: run_benchmark(run, model, workload, Device::Gpu)? })
}

/// Verifies, then times.
pub fn measure(run: &Run<'_>, model: &Path, workload: Workload) -> Result<Measurement> {
    benchmark_if_passed(run, self_test::run(run, &run.model_config, Depth::Text, &mut |_| ())?, model, workload)
}

pub struct Comparison {
    pub active: Measurement,
    /// The speed of llama.cpp's kernels, if the custom ones are active and both pass the self-test.
    pub upstream: Option<Speed>,
}

/// Never runs the custom kernels if llama.cpp's are selected, because the reason may be that they hang.
pub fn compare_kernels(run: &Run<'_>, model: &Path, workload: Workload) -> Result<Comparison> {
    let FallbackResult { check, fallback_run } = fallback::self_test(run, &run.model_config, Depth::Text, &mut |_| ())?;
    let active = benchmark_if_passed(fallback_run.as_ref().unwrap_or(run), check, model, workload)?;
    if active.kernels.is_none_or(|kernels| kernels == Kernels::Upstream) {
        return Ok(Comparison { active, upstream: None });
    }
    let upstream = measure(&run.with_kernels(Kernels::Upstream), model, workload)
        .inspect_err(|error| eprintln!("oldiron: llama.cpp's kernels are not timed: {error:#}"));
    Ok(Comparison { active, upstream: upstream.ok().map(|it| it.on_gpu.speed) })
}

/// Time a model on the GPU and the CPU, after verifying its output
#[derive(Debug, clap::Args)]
pub struct Bench {
    /// The model's GGUF file
    #[arg(long, short)]
    model: PathBuf,
    #[command(flatten)]
    workload: Workload,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub fn run(&self, bundle: &Bundle) -> Result<()> {
        if let Some(failure) = run_limit::check_reached(bundle).or_else(|| failed_check::read_failure(bundle)) {
            return Err(anyhow!("no speed is shown {failure}"));
        }
        let run = Run::for_model(bundle, &bundle.settings, Some(&self.model), &[])?;
        let create_error = |error: anyhow::Error| anyhow!("no speed is shown: {error:#}");
        let Comparison { active, upstream } =
            compare_kernels(&run, &self.model, self.workload).map_err(create_error)?;
        let Measurement { check, workload, on_gpu, .. } = active;
        let (gpu, cpu) =
            (on_gpu.speed, run_benchmark(&run, &self.model, workload, Device::Cpu).map_err(create_error)?.speed);
        let generates = workload.generate > 0;
        // Each token reads every weight once.
        let bandwidth = memory::read_budget(bundle.plan()).bandwidth();
        let limit = bandwidth.filter(|_| generates).map(|it| it * 1e9 / on_gpu.weight_bytes as f64);
        if self.json {
            return output::print_json(
                &serde_json::json!({ "check": check, "gpu": gpu, "gpu_upstream_kernels": upstream, "cpu": cpu, "generation_limit": limit }),
            );
        }
        for step in check.steps.iter().filter(|step| matches!(step.name.as_str(), "device" | "text")) {
            println!("verified {}: {}", step.name, step.detail);
        }
        let (prompt, generate) = (format!("pp{}", workload.prompt), format!("tg{}", workload.generate));
        println!("{:14}{prompt:>10}{generate:>10}", "tokens/s");
        for (name, speed) in [("GPU", Some(gpu)), ("GPU, upstream", upstream), ("CPU", Some(cpu))] {
            let Some(speed) = speed else { continue };
            let generation = if generates { format!("{:.2}", speed.generation) } else { "-".into() };
            println!("{name:14}{:>10.2}{generation:>10}", speed.prompt);
        }
        match limit.zip(bandwidth) {
            Some((limit, bandwidth)) => {
                println!("{:24}{limit:>10.2}  at {bandwidth} GB/s, for a dense model", "memory limit")
            }
            None if !generates => {}
            None => println!("The memory limit is unknown for software Vulkan."),
        }
        Ok(())
    }
}
