//! Compares a model's memory requirements with a memory budget.

use std::fmt;

use oldiron_hardware::size::GIB;
use serde::Serialize;

use crate::budget::{self, MemoryBudget};
use crate::requirements::MemoryRequirements;

/// Context sizes are multiples of this, and it is the smallest that counts as fitting.
const CONTEXT_STEP: u64 = 512;

#[derive(Debug, Serialize)]
pub struct FitEstimate {
    /// Whether every layer can be offloaded.
    pub fits: bool,
    /// The largest context size that fits, or 0.
    pub context: u64,
    /// The upper bound from the memory bandwidth, if that is known.
    pub best_tokens_per_second: Option<f64>,
    /// The total at `context`, or at the smallest context size if the model does not fit.
    pub needed_bytes: u64,
    pub weight_bytes: u64,
    pub gpu_bytes: u64,
}

impl FitEstimate {
    pub fn new(requirements: &MemoryRequirements, budget: &MemoryBudget) -> Self {
        let margin_bytes: u64 = budget.gpus.iter().map(budget::get_margin_bytes).sum();
        let get_required_bytes = |context: u64| {
            let compute_bytes =
                requirements.compute_buffer_bytes(context, budget.flash_attention) * budget.gpus.len() as f64;
            (requirements.weight_bytes + requirements.cache_bytes(context) + compute_bytes + margin_bytes as f64) as u64
        };
        let max_context = requirements.max_context_size.clamp(1, 1 << 24);
        let contexts: Vec<u64> =
            (1..=max_context.div_ceil(CONTEXT_STEP)).map(|steps| (steps * CONTEXT_STEP).min(max_context)).collect();
        let fitting_contexts =
            &contexts[..contexts.partition_point(|context| get_required_bytes(*context) <= budget.total_bytes())];
        let bandwidth =
            budget.bandwidth().filter(|_| !fitting_contexts.is_empty() && requirements.bytes_read_per_token > 0.0);
        Self {
            fits: !fitting_contexts.is_empty(),
            context: fitting_contexts.last().copied().unwrap_or(0),
            best_tokens_per_second: bandwidth
                .map(|bandwidth| (bandwidth * 1e9 / requirements.bytes_read_per_token).round()),
            needed_bytes: get_required_bytes(*fitting_contexts.last().unwrap_or(&contexts[0])),
            weight_bytes: requirements.weight_bytes as u64,
            gpu_bytes: budget.total_bytes(),
        }
    }
}

pub fn format_gibibytes(bytes: u64) -> String {
    format!("{:.2} GiB", bytes as f64 / GIB as f64)
}

impl fmt::Display for FitEstimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (required, available) = (format_gibibytes(self.needed_bytes), format_gibibytes(self.gpu_bytes));
        if !self.fits {
            return write!(f, "does not fit: it needs {required} at the least, and the GPU has {available}");
        }
        write!(f, "fits with a context of up to {}, in {required} of {available}", self.context)
    }
}
