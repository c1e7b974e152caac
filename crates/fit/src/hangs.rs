//! Models that are reported to hang a GPU, although they fit.

use oldiron_hardware::gpu;

use crate::budget::MemoryBudget;
use crate::requirements::MemoryRequirements;

/// A warning for the user, if the model has layers that are reported to hang one of the GPUs in use.
pub fn find_reported_hang(requirements: &MemoryRequirements, budget: &MemoryBudget) -> Option<String> {
    let mut chips = budget.gpus.iter().filter_map(|gpu| gpu::find_gpu(&gpu.chip).ok());
    let chip = chips.find(|chip| chip.recurrent_layers_hang && requirements.has_recurrent_layers)?;
    Some(format!(
        "It has recurrent layers, and an owner reports that Qwen3.5's hang a {} GPU. `fit` with no model lists \
        models that have none.",
        chip.name
    ))
}
