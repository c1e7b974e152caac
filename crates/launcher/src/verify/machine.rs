//! Diagnoses the machine: its GPU, kernel, C library and permissions.

use std::fs;
use std::path::Path;

use oldiron_formats::plan::{Gpu, RunPlan};
use oldiron_hardware::failure::{Cause, Failure, FailureClass};
use oldiron_hardware::machine::{self, Card, Processor};
use oldiron_hardware::userland::SystemInfo;
use rustix::fs::{Access, access};

use crate::run::{cpu, kernel_log, run_limit};
use crate::state::bundle::Bundle;

pub fn create_wrong_gpu_failure(expected: &str, found: &str) -> Failure {
    Failure::new(Cause::WrongGpu, format!("this bundle is for {expected}, and the GPU is {found}"))
}

fn find_card_problem(expected: &Gpu, root: &Path, cards: &[Card]) -> Option<Failure> {
    let processor = Processor::read(root).ok();
    let is_expected =
        |card: &&Card| card.identify_gpu(processor.as_ref()).is_ok_and(|gpu| expected.device_name == gpu.device_name());
    let Some(card) = cards.iter().find(is_expected) else {
        return Some(match cards.first().map(|card| card.identify_gpu(processor.as_ref())) {
            None => Failure::new(Cause::NoDevice, "this machine shows no AMD GPU")
                .with_remediation("Run the bundle on the machine that it was built for."),
            Some(Ok(gpu)) => create_wrong_gpu_failure(&expected.chip, &gpu.name),
            Some(Err(reason)) if reason.to_string().contains("TeraScale") => {
                Failure::new(Cause::NoVulkanHardware, reason.to_string())
            }
            Some(Err(reason)) => Failure::new(Cause::WrongGpu, reason.to_string()),
        });
    };
    card.find_driver_problem(root).or_else(|| find_render_node_problem(root, card))
}

fn find_render_node_problem(root: &Path, card: &Card) -> Option<Failure> {
    let siblings = fs::read_dir(root.join("sys/class/drm").join(&card.name).join("device/drm")).ok()?;
    let node = siblings
        .flatten()
        .map(|entry| entry.file_name())
        .find(|name| name.as_encoded_bytes().starts_with(b"renderD"))?;
    let error = access(root.join("dev/dri").join(&node), Access::READ_OK | Access::WRITE_OK).err()?;
    Some(Failure::new(Cause::RenderPermission, format!("cannot open /dev/dri/{}: {error}", node.display())))
}

/// Why the driver might find no device.
pub fn list_gpu_problems(plan: &RunPlan, root: &Path) -> Vec<Failure> {
    if plan.is_software() {
        return Vec::new();
    }
    let old_kernel =
        machine::read_kernel_version(root).filter(|version| *version < plan.kernel.minimum).map(|version| {
            let detail =
                format!("Mesa {} needs Linux {}, and this is {version}", plan.versions.mesa, plan.kernel.minimum);
            Failure::new(Cause::KernelTooOld, detail)
        });
    let cards = machine::list_cards(root);
    let mut problems: Vec<Failure> = plan.gpus().filter_map(|gpu| find_card_problem(gpu, root, &cards)).collect();
    problems.dedup_by(|a, b| a.detail == b.detail);
    problems.into_iter().chain(old_kernel).collect()
}

pub fn list_problems(bundle: &Bundle, root: &Path) -> Vec<Failure> {
    let plan = bundle.plan();
    let mut problems = Vec::from_iter(cpu::check_features(plan).err());
    problems.extend(
        SystemInfo::read(root)
            .find_libc_problem(&plan.versions.glibc)
            .map(|reason| Failure::new(Cause::LibcTooOld, reason)),
    );
    problems.extend(bundle.find_missing_file());

    let logged = kernel_log::scan_boot_log().unwrap_or_else(|| {
        eprintln!("oldiron: the kernel log is not readable; try `sudo dmesg | ironctl diagnose`");
        Vec::new()
    });
    let is_init_failure = |cause: Cause| matches!(cause, Cause::FirmwareMissing | Cause::GpuInitFailed);
    let mut machine_problems = list_gpu_problems(plan, root);
    if logged.iter().any(|finding| finding.cause == Cause::GpuInitFailed) {
        // The kernel log has the reason why no driver is bound to the card.
        machine_problems.retain(|problem| !matches!(problem.cause, Cause::NoDevice | Cause::GpuInitFailed));
    }
    problems.extend(machine_problems);
    let gpu_findings =
        logged.into_iter().filter(|it| is_init_failure(it.cause) || it.cause.class() == FailureClass::Gpu);
    problems.extend(gpu_findings.map(Failure::from));
    problems.extend(run_limit::check_reached(bundle));
    problems.sort_by_key(|problem| problem.cause);
    problems
}
