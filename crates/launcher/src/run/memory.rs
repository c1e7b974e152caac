//! Derives defaults from the GPU's actual memory size, which on an APU depends on boot options.

use std::path::Path;

use oldiron_fit::budget::{CONTEXT_SIZE_VARIABLE, MemoryBudget};
use oldiron_fit::estimate::FitEstimate;
use oldiron_fit::model;
use oldiron_fit::requirements::MemoryRequirements;
use oldiron_formats::plan::RunPlan;
use oldiron_hardware::variables::Env;

/// If this context size does not fit, layers stay on the CPU instead.
const MIN_CONTEXT_SIZE: u64 = 2048;

pub fn read_budget(plan: &RunPlan) -> MemoryBudget {
    MemoryBudget::from_machine(plan, Path::new("/"))
}

/// None if `model` is not a readable language model.
pub fn estimate_fit(budget: &MemoryBudget, model: &Path) -> Option<FitEstimate> {
    Some(FitEstimate::new(&MemoryRequirements::from_header(&model::read_header(model).ok()?).ok()?, budget))
}

/// These override the plan's defaults. A discrete GPU's memory matches its host file, so its context is only reduced,
/// when the attention scores would keep a model from fitting.
pub fn build_default_env(plan: &RunPlan, model: Option<&Path>) -> Env {
    let budget = read_budget(plan);
    let mut defaults = if budget.is_apu() { budget.build_default_env() } else { Env::new() };
    let estimate =
        model.filter(|_| budget.is_apu() || !budget.flash_attention).and_then(|model| estimate_fit(&budget, model));
    if let Some(estimate) = estimate.filter(|estimate| estimate.fits || budget.is_apu()) {
        defaults.insert(
            CONTEXT_SIZE_VARIABLE.into(),
            estimate.context.clamp(MIN_CONTEXT_SIZE, budget.default_context_size()).to_string(),
        );
    }
    defaults
}
