//! `oldiron plan`: formats a plan as text.

use oldiron_formats::plan::{Gpu, RunPlan};
use oldiron_hardware::size;
use oldiron_hardware::variables::Env;

use crate::plan::Plan;

fn format_assignments(env: &Env) -> String {
    env.iter().map(|(name, value)| format!("{name}={}", value.escape_debug())).collect::<Vec<_>>().join(" ")
}

fn format_gpu(gpu: &Gpu) -> String {
    let level = gpu.gfx_level.as_ref().map_or("software Vulkan".into(), ToString::to_string);
    let gtt = if gpu.apu { format!(" and {} of GTT", size::format_size(gpu.shared_bytes)) } else { String::new() };
    format!("{} ({level}, {}), {} of VRAM{gtt}", gpu.chip, gpu.device_name, size::format_size(gpu.vram_bytes))
}

pub fn format_plan(plan: &Plan) -> String {
    let RunPlan { versions, kernel, .. } = &plan.run;
    let compilers: Vec<String> = plan.run.compilers.iter().map(ToString::to_string).collect();
    let untested = if versions.built_by_us { "" } else { " (not built by us)" };
    let sources = match plan.run.is_software() {
        true => "conda-forge's lavapipe".into(),
        false => format!("Mesa {}, LLVM {}, Meson {}", versions.mesa, versions.llvm, versions.meson),
    };
    let rows = [
        ("CPU", plan.run.cpu.march.clone()),
        (
            "userland",
            format!("{} has glibc {}; the bundle needs {}", plan.userland.name, plan.userland.glibc, versions.glibc),
        ),
        ("kernel", [vec![format!("Linux {} or newer", kernel.minimum)], kernel.notes.clone()].concat().join(", ")),
        ("compiler", format!("{} (the driver holds {})", plan.run.compiler, compilers.join(" and "))),
        ("sources", format!("{sources}, llama.cpp {}{untested}", versions.llama_cpp)),
        ("shaders", plan.build.shader_class.clone()),
        ("cmake", plan.cmake_flags.join(" ")),
        ("env", format_assignments(&plan.run.env)),
        ("defaults", format_assignments(&plan.run.defaults)),
        ("run limit", plan.run.run_limit.map_or("none".into(), |limit| format!("{limit} GPU runs a boot"))),
        ("models", plan.models.join(", ")),
    ];
    let mut text = format!("{}: {}\n", plan.run.host, plan.description.trim());
    let rows = Vec::from_iter(plan.run.gpus().map(|gpu| ("GPU", format_gpu(gpu))).chain(rows));
    text.extend(
        rows.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("  {name:10} {value}\n")),
    );
    text += "\nPatches and quirks\n";
    text.extend(
        plan.decisions
            .iter()
            .map(|it| format!("  {:3}  {}: {}\n", if it.applies { "yes" } else { "no" }, it.name, it.reason)),
    );
    text
}
