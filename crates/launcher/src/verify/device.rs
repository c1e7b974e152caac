//! Checks that the bundle's own driver finds the host's GPUs.

use std::path::Path;

use anyhow::Result;
use oldiron_formats::plan::RunPlan;
use oldiron_hardware::compiler::Compiler;
use oldiron_hardware::failure::{Cause, Failure};
use oldiron_protocol::report::{Device, DevicesReport};

use crate::run::settings::Run;
use crate::run::supervisor::SupervisedProcess;
use crate::state::bundle::Bundle;
use crate::verify::machine;

/// Returns the devices' names, in the order of llama.cpp's device indices.
pub fn find_devices(run: &Run<'_>) -> Result<Vec<String>> {
    let bundle = run.bundle;
    let plan = bundle.plan();
    let mut command = run.environment.create_engine_command("probe-devices");
    command.env("VK_LOADER_DEBUG", "error");
    let mut probe = SupervisedProcess::start(bundle, command)?;
    let found: DevicesReport = probe.wait_for_report()?;
    let host_devices: Vec<&Device> = found.devices.iter().filter(|device| !device.family.is_empty()).collect();
    let Some(device) = host_devices.first() else {
        return Err(explain_missing_device(bundle, &probe, &found).into());
    };
    require_all_gpus(plan, &host_devices)?;

    let llvm = format!("(LLVM {})", plan.versions.llvm);
    let as_expected = match run.compiler {
        Compiler::Llvm => plan.is_software() || device.name.contains(&llvm),
        Compiler::Aco => !device.name.contains("(LLVM"),
    };
    if !as_expected {
        let detail = format!("{} does not use the bundle's {} compiler", device.name, run.compiler);
        return Err(Failure::new(Cause::WrongCompiler, detail).into());
    }
    require_own_libraries(bundle, &found.libraries)?;
    Ok(host_devices.iter().map(|device| device.name.clone()).collect())
}

/// If a GPU were missing, a model that should fit would run partly on the CPU.
fn require_all_gpus(plan: &RunPlan, found: &[&Device]) -> Result<(), Failure> {
    for gpu in plan.gpus() {
        let expected_count = plan.gpus().filter(|other| other.device_name == gpu.device_name).count();
        let found_count = found.iter().filter(|device| device.family == gpu.device_name).count();
        if found_count < expected_count {
            let detail = format!(
                "the host file lists {expected_count} of {}, and the driver finds {found_count}",
                gpu.device_name
            );
            let remediation = "Run `ironctl doctor`. If that GPU is gone for good, build from a host file without it.";
            return Err(Failure::new(Cause::NoDevice, detail).with_remediation(remediation));
        }
    }
    Ok(())
}

fn explain_missing_device(bundle: &Bundle, probe: &SupervisedProcess, found: &DevicesReport) -> Failure {
    let expected = &bundle.plan().gpu.device_name;
    if let Some(other) = found.devices.first() {
        return machine::create_wrong_gpu_failure(expected, &other.name);
    }
    let find_machine_problem = || machine::list_gpu_problems(bundle.plan(), Path::new("/")).into_iter().next();
    let remediation = "Run `ironctl check` for damaged files, and `ironctl doctor`.";
    (probe.find_logged_failure().or_else(find_machine_problem)).unwrap_or_else(|| {
        Failure::new(Cause::NoDevice, format!("the driver finds no {expected}")).with_remediation(remediation)
    })
}

fn require_own_libraries(bundle: &Bundle, loaded: &[oldiron_protocol::Path]) -> Result<(), Failure> {
    let driver = bundle.plan().driver_library();
    for name in bundle.list_essential_files() {
        let bundled_path = bundle.root.join(name);
        let loaded_path =
            loaded.iter().map(|library| &library.0).find(|library| library.file_name() == bundled_path.file_name());
        if loaded_path.map_or(name == driver, |it| it.canonicalize().ok() != bundled_path.canonicalize().ok()) {
            let used = loaded_path.map_or("another driver".into(), |it| it.display().to_string());
            return Err(Failure::new(Cause::ForeignLibrary, format!("{used} was loaded in place of {name}")));
        }
    }
    Ok(())
}
