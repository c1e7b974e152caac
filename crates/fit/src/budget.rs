//! The GPU memory that is available to a model, and the llama.cpp defaults derived from it.

use std::path::Path;

use oldiron_formats::plan::{Gpu, RunPlan};
use oldiron_hardware::gtt;
use oldiron_hardware::machine::{self, Processor};
use oldiron_hardware::size::{GIB, MIB};
use oldiron_hardware::variables::Env;

pub const CONTEXT_SIZE_VARIABLE: &str = "LLAMA_ARG_CTX_SIZE";
/// For the driver's own buffers, and a console's framebuffer.
const APU_MARGIN_BYTES: u64 = 128 * MIB;

pub struct MemoryBudget {
    /// The GPUs that llama.cpp uses: the discrete ones, or APUs if there is no discrete GPU.
    pub gpus: Vec<Gpu>,
    /// The part of an APU's advertised GTT that exceeds the kernel's limits.
    overcommitted_bytes: u64,
    pub flash_attention: bool,
}

/// The memory reserved for the driver and a desktop.
pub fn get_margin_bytes(gpu: &Gpu) -> u64 {
    if gpu.apu { APU_MARGIN_BYTES } else { (gpu.vram_bytes / 8).clamp(128 * MIB, GIB) }
}

impl MemoryBudget {
    pub fn from_gpus(mut gpus: Vec<Gpu>) -> Self {
        if gpus.iter().any(|gpu| !gpu.apu) {
            gpus.retain(|gpu| !gpu.apu);
        }
        Self { gpus, overcommitted_bytes: 0, flash_attention: true }
    }

    /// Uses the sizes in the host file.
    pub fn from_plan(plan: &RunPlan) -> Self {
        Self::from_gpus(plan.gpus().cloned().collect()).with_plan_settings(plan)
    }

    fn with_plan_settings(self, plan: &RunPlan) -> Self {
        let setting = [&plan.env, &plan.defaults].into_iter().find_map(|env| env.get("LLAMA_ARG_FLASH_ATTN"));
        Self { flash_attention: setting.is_none_or(|it| it != "off"), ..self }
    }

    /// Uses the sizes in the sysfs under `root`, or those in the host file if it lists no matching GPU.
    pub fn from_machine(plan: &RunPlan, root: &Path) -> Self {
        let cards = machine::list_cards(root);
        let processor = cards.first().and_then(|_| Processor::read(root).ok());
        let mut overcommitted_bytes = 0;
        let describe_card = |card: &machine::Card| {
            let family = card.identify_gpu(processor.as_ref()).ok()?.device_name();
            let mut gpu = plan.gpus().find(|gpu| gpu.device_name == family)?.clone();
            gpu.vram_bytes = card.vram_bytes?;
            if let Some(gtt_bytes) = gtt::read_usable_bytes(root, card).filter(|_| gpu.apu) {
                overcommitted_bytes = card.gtt_bytes.unwrap_or(0).saturating_sub(gtt_bytes);
                gpu.shared_bytes = gtt_bytes;
            }
            Some(gpu)
        };
        let detected: Vec<Gpu> = cards.iter().filter_map(describe_card).collect();
        if detected.is_empty() {
            Self::from_plan(plan)
        } else {
            Self { overcommitted_bytes, ..Self::from_gpus(detected).with_plan_settings(plan) }
        }
    }

    pub fn is_apu(&self) -> bool {
        self.gpus.iter().all(|gpu| gpu.apu)
    }

    pub fn total_bytes(&self) -> u64 {
        self.gpus.iter().map(Gpu::usable_bytes).sum()
    }

    /// The effective GB/s: layers are split in proportion to memory, and the GPUs run sequentially.
    pub fn bandwidth(&self) -> Option<f64> {
        let get_read_time = |gpu: &Gpu| Some(gpu.usable_bytes() as f64 / f64::from(gpu.bandwidth_gb_per_s?));
        Some(self.total_bytes() as f64 / self.gpus.iter().map(get_read_time).sum::<Option<f64>>()?)
    }

    /// For a model of unknown size. Processes share an APU's memory, so only half of it counts.
    pub fn default_context_size(&self) -> u64 {
        let bytes = if self.is_apu() { self.total_bytes() / 2 } else { self.total_bytes() };
        match bytes.div_ceil(GIB) {
            _ if bytes < GIB * 3 / 4 => 2048,
            ..=2 => 4096,
            3..=4 => 8192,
            5..=8 => 16384,
            _ => 32768,
        }
    }

    /// Without these, llama.cpp sizes the context by all advertised memory, reserves 1 GiB per GPU,
    /// and caches 8 GiB of prompts.
    pub fn build_default_env(&self) -> Env {
        let vram: u64 = self.gpus.iter().map(|gpu| gpu.vram_bytes).sum();
        let reserved_bytes = self.gpus.iter().map(get_margin_bytes).max().unwrap_or(0)
            + if self.is_apu() { self.overcommitted_bytes } else { 0 };
        let defaults = [
            (CONTEXT_SIZE_VARIABLE, self.default_context_size()),
            ("LLAMA_ARG_CACHE_RAM", (vram / 4 / MIB).min(2048)),
            ("LLAMA_ARG_FIT_TARGET", reserved_bytes / MIB),
        ];
        defaults.into_iter().map(|(name, value)| (name.into(), value.to_string())).collect()
    }
}
