//! The steps of the self-test, for `ironctl check` and for the guard.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use oldiron_formats::report::{Check, ShaderCache, Step};
use oldiron_hardware::failure::{Cause, Failure};
use oldiron_protocol::report::{Case, LogitsReport};

use crate::run::settings::{Device, ModelConfig, Run};
use crate::run::supervisor::SupervisedProcess;
use crate::run::{cpu, dispatch_record, environment, kernel_log};
use crate::state::bundle::{Bundle, TEST_MODEL};
use crate::verify::logits::{self, WHOLE_MODEL_CASES};
use crate::verify::{device, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Hashes the files, and stops once the device is found.
    Device,
    /// Compares logits.
    Guard,
    /// Also compares the model's generated text.
    Text,
    /// Also hashes the files.
    Full,
}

/// The user's model, whose weight types and head sizes are tested in addition to the test model's.
pub fn get_user_model<'a>(run: &Run<'_>, model_config: &'a ModelConfig) -> Option<&'a Path> {
    let test_model = run.bundle.root.join(TEST_MODEL).canonicalize().ok();
    model_config.model.as_deref().filter(|model| model.canonicalize().ok() != test_model)
}

struct SelfTest<'a> {
    run: &'a Run<'a>,
    model_config: &'a ModelConfig,
    steps: Vec<Step>,
    shader_cache: ShaderCache,
    step_started_at: Instant,
    on_step: &'a mut dyn FnMut(&Step),
}

impl SelfTest<'_> {
    fn record(&mut self, name: &str, passed: bool, detail: String) {
        let step = Step { name: name.into(), passed, detail, seconds: self.step_started_at.elapsed().as_secs_f64() };
        (self.on_step)(&step);
        self.steps.push(step);
        self.step_started_at = Instant::now();
    }

    /// Records a failed step, and returns `error`.
    fn fail(&mut self, name: &str, error: anyhow::Error) -> anyhow::Error {
        let cause = error.downcast_ref::<Failure>().map_or_else(|| error.to_string(), |it| it.cause.to_string());
        self.record(name, false, cause);
        error
    }

    /// An `Ok` outcome holds the step's detail text.
    fn step(&mut self, name: &str, outcome: Result<String>) -> Result<()> {
        let detail = outcome.map_err(|error| self.fail(name, error))?;
        self.record(name, true, detail);
        Ok(())
    }

    fn run(&mut self, depth: Depth) -> Result<()> {
        let bundle = self.run.bundle;
        self.step("files", check_files(bundle, matches!(depth, Depth::Full | Depth::Device)))?;
        self.step("cpu", check_cpu(bundle))?;
        let found = require_no_wedge().and_then(|()| device::find_devices(self.run));
        let devices = found.map_err(|error| self.fail("device", error))?;
        self.record("device", true, devices.join(", "));
        if depth == Depth::Device {
            return Ok(());
        }

        let mut cpu_probe = self.start_logits(Device::Cpu)?;
        if devices.len() == 1 {
            self.test_gpu(Device::Gpu, &mut cpu_probe)?;
        }
        for (index, name) in devices.iter().enumerate().filter(|_| devices.len() > 1) {
            let name = format!("GPU {index}, {name}");
            self.record("gpu", true, name.clone());
            self.test_gpu(Device::OneGpu(index), &mut cpu_probe).map_err(|error| {
                match error.downcast::<Failure>() {
                    Ok(failure) => Failure { detail: format!("on {name}: {}", failure.detail), ..failure }.into(),
                    Err(error) => error,
                }
            })?;
        }
        if let Some(model) = self.model_config.model.as_deref().filter(|_| depth != Depth::Guard) {
            self.step("text", text::verify(self.run, model))?;
        }
        Ok(())
    }

    fn test_gpu(&mut self, device: Device, cpu_probe: &mut SupervisedProcess) -> Result<()> {
        let gpu = self.run_gpu_probe(device).map_err(|error| self.fail("offload", error))?;
        self.record("offload", true, format!("{} of {} layers on the GPU", gpu.offloaded, gpu.layers));
        self.step("output", check_output(&gpu))?;
        let cpu: LogitsReport = cpu_probe.wait_for_report()?;
        for name in WHOLE_MODEL_CASES {
            self.step(name, self.compare(&gpu, cpu.cases.iter().filter(|case| case.name == name).collect()))?;
        }
        let kernels = cpu.cases.iter().filter(|case| !WHOLE_MODEL_CASES.contains(&case.name.as_str()));
        self.step("kernels", self.compare(&gpu, kernels.collect()))
    }

    fn start_logits(&self, device: Device) -> Result<SupervisedProcess> {
        let mut probe = self.run.create_device_probe(
            device,
            "probe-logits",
            self.model_config,
            self.run.bundle.root.join(TEST_MODEL),
        );
        probe.args(get_user_model(self.run, self.model_config));
        SupervisedProcess::start(self.run.bundle, probe)
    }

    fn run_gpu_probe(&mut self, device: Device) -> Result<LogitsReport> {
        let mut probe = self.start_logits(device)?;
        let gpu = probe.wait_for_report::<LogitsReport>();
        let ShaderCache { hits, misses, rejected_packs } = probe.get_cache_stats();
        let before = &self.shader_cache;
        self.shader_cache = ShaderCache { hits: before.hits + hits, misses: before.misses + misses, rejected_packs };
        let gpu = gpu?;
        if gpu.offloaded < gpu.layers {
            let detail = format!("{} of {} layers on the GPU", gpu.offloaded, gpu.layers);
            return Err(probe.find_logged_failure().unwrap_or_else(|| Failure::new(Cause::CpuFallback, detail)).into());
        }
        Ok(gpu)
    }

    /// Compares the case with the largest error against its tolerance.
    fn compare(&self, gpu: &LogitsReport, references: Vec<&Case>) -> Result<String> {
        let worst = references
            .iter()
            .max_by(|a, b| logits::compute_case_error(gpu, a).total_cmp(&logits::compute_case_error(gpu, b)));
        let worst = worst.ok_or_else(|| Failure::new(Cause::Failed, "the CPU gave no logits to compare with"))?;
        let error = logits::compute_case_error(gpu, worst);
        let tolerance = logits::get_tolerance(worst, self.model_config);
        let difference = logits::format_error(error, tolerance);
        if error > tolerance {
            let (case, compiler, model_config) = (&worst.name, self.run.compiler, self.model_config);
            let detail = format!("in the case `{case}` under {compiler} with {model_config}, logits {difference}");
            return Err(Failure::new(Cause::WrongAnswer, detail).into());
        }
        Ok(match references.len() {
            1 => format!("logits {difference}"),
            count => format!("at worst, {count} cases {difference}"),
        })
    }
}

fn check_files(bundle: &Bundle, should_hash: bool) -> Result<String> {
    if let Some(failure) = bundle.find_missing_file() {
        return Err(failure.into());
    }
    if !should_hash {
        return Ok("present".into());
    }
    match bundle.manifest.find_damaged_files(&bundle.root).as_slice() {
        [] => Ok(format!("{} match the manifest", bundle.manifest.files.len())),
        damage => Err(Failure::new(Cause::DamagedFile, damage.join("; ")).into()),
    }
}

fn check_cpu(bundle: &Bundle) -> Result<String> {
    cpu::check_features(bundle.plan())?;
    Ok(format!("runs {} code", bundle.plan().cpu.march))
}

/// The engine detects only the faults that occur while it runs.
fn require_no_wedge() -> Result<()> {
    kernel_log::find_wedge(&kernel_log::scan_boot_log().unwrap_or_default()).map_or(Ok(()), |wedge| Err(wedge.into()))
}

fn check_output(gpu: &LogitsReport) -> Result<String> {
    if logits::is_blank(gpu) {
        return Err(Failure::new(Cause::EmptyOutput, "every logit that came back is the same").into());
    }
    Ok("the GPU wrote logits".into())
}

/// A `Failure` of the bundle or the machine is returned in the `Check`. Any other error is an `Err`.
pub fn run(run: &Run<'_>, model_config: &ModelConfig, depth: Depth, on_step: &mut dyn FnMut(&Step)) -> Result<Check> {
    let mut test = SelfTest {
        run,
        model_config,
        steps: Vec::new(),
        shader_cache: ShaderCache::default(),
        step_started_at: Instant::now(),
        on_step,
    };
    let failure = test.run(depth).err().map(|error| error.downcast::<Failure>()).transpose()?;
    let evidence = environment::detect_evidence(run.bundle.plan());
    let SelfTest { steps, shader_cache, .. } = test;
    let failed_dispatches = dispatch_record::list_failures(run.bundle, &run.environment);
    Ok(Check {
        passed: failure.is_none(),
        evidence,
        compiler: run.compiler,
        steps,
        failure,
        shader_cache,
        failed_dispatches,
    })
}
