//! The candidate changes that `ironctl tune` tries.

use oldiron_formats::tuning::Settings;
use oldiron_hardware::compiler::Compiler;

use crate::commands::bench::Workload;
use crate::run::settings::Run;
use crate::run::user_options::{FLASH_ATTENTION, UBATCH};
use crate::run::{environment, kernels};

/// Each is tried on top of the best so far.
#[derive(Clone, Copy)]
pub enum Change {
    Compiler(Compiler),
    Variable(&'static str, &'static str),
    /// A variable that only this compiler reads, set to a value.
    CompilerVariable(Compiler, &'static str, &'static str),
}

impl Change {
    pub fn apply_to(self, mut settings: Settings) -> Settings {
        match self {
            Self::Compiler(compiler) => settings.compiler = compiler,
            Self::Variable(name, value) => settings.env.extend([(name.into(), value.into())]),
            Self::CompilerVariable(compiler, name, value) => {
                settings = Self::Variable(name, value).apply_to(Settings { compiler, ..settings })
            }
        }
        settings
    }
}

/// `untuned` is a run under the host's settings.
pub fn list_changes(untuned: &Run<'_>, workload: Workload, risky: bool) -> Vec<Change> {
    let plan = untuned.bundle.plan();
    let other_attention = if untuned.model_config.options[FLASH_ATTENTION] == "off" { "on" } else { "off" };
    let mut variables = Vec::from_iter(untuned.allows_kernel_fallback.then_some((kernels::VARIABLE, "upstream")));
    variables.extend([(FLASH_ATTENTION, other_attention), ("GGML_VK_MAX_NODES_PER_SUBMIT", "16")]);
    // A limit above the prompt's length changes nothing.
    let batches = [(256, "256"), (128, "128"), (64, "64")].into_iter().filter(|(size, _)| *size < workload.prompt);
    variables.extend(batches.take(2).map(|(_, size)| (UBATCH, size)));
    if !plan.is_software() {
        variables.push(("RADV_PERFTEST", "nogttspill"));
        variables.push(if plan.gpu.apu {
            ("RADV_CACHED_SPILL", "1")
        } else {
            ("GGML_VK_DISABLE_HOST_VISIBLE_VIDMEM", "1")
        });
    }
    // The host file and the user's settings override tuning, so changing those would have no effect.
    let is_unset =
        |name: &str| environment::get_explicit_value(plan, name).is_none() && untuned.user_options.get(name).is_none();
    variables.retain(|(name, _)| is_unset(name));

    let other_compilers = plan.compilers.iter().copied().filter(|compiler| *compiler != plan.compiler);
    let mut changes: Vec<Change> = other_compilers.map(Change::Compiler).collect();
    changes.extend(variables.into_iter().map(|(name, value)| Change::Variable(name, value)));
    let is_ps4 = matches!(plan.gpu.chip.as_str(), "liverpool" | "gladius");
    if risky && is_ps4 {
        changes.push(Change::Variable("RADV_DEBUG", "-nocompute"));
        changes.extend(is_unset("GGML_VK_ALLOW_SCRATCH").then_some(Change::Variable("GGML_VK_ALLOW_SCRATCH", "1")));
        for (compiler, name, value) in
            [(Compiler::Aco, "ACO_DEBUG", "flat"), (Compiler::Llvm, "RADV_LLVM_SCRATCH", "1")]
        {
            let applies = is_unset(name) && plan.compilers.contains(&compiler);
            changes.extend(applies.then_some(Change::CompilerVariable(compiler, name, value)));
        }
    }
    changes
}
