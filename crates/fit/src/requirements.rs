//! The GPU memory that a model takes under llama-server's defaults, following llama.cpp's allocations.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::gguf::GgufHeader;

/// llama-server's defaults.
const SLOT_COUNT: f64 = 4.0;
const UBATCH_SIZE: f64 = 512.0;
const F16_BYTES: f64 = 2.0;
const F32_BYTES: f64 = 4.0;
const MAX_LAYERS: u64 = 4096;
/// Embedding tables, which llama.cpp keeps on the CPU.
const INPUT_EMBEDDINGS: [&str; 4] = ["token_embd.", "per_layer_token_embd.", "position_embd.", "token_types."];

#[derive(Clone, Debug, Default)]
pub struct MemoryRequirements {
    pub weight_bytes: f64,
    /// Less than `weight_bytes` for a mixture of experts.
    pub bytes_read_per_token: f64,
    /// The KV cache of the full-attention layers.
    pub kv_bytes_per_token: f64,
    /// The KV cache of the sliding-window layers, which attend to the last `window_size` tokens.
    pub swa_kv_bytes_per_token: f64,
    pub window_size: f64,
    /// Independent of the context size.
    pub recurrent_state_bytes: f64,
    /// The intermediate tensors of one layer, per token.
    pub activation_bytes: f64,
    pub head_count: f64,
    pub max_context_size: u64,
    /// State-space, delta-net or short-convolution layers, which all prepend a stored state to their input.
    pub has_recurrent_layers: bool,
}

/// Each layer's tensors, by what follows `blk.N.` in their names.
fn group_tensors_by_layer(header: &GgufHeader) -> BTreeMap<u64, Vec<&str>> {
    let mut layers = BTreeMap::<u64, Vec<&str>>::new();
    for name in header.tensors.keys() {
        if let Some((layer, rest)) = parse_layer_tensor_name(name) {
            layers.entry(layer).or_default().push(rest);
        }
    }
    layers
}

fn parse_layer_tensor_name(name: &str) -> Option<(u64, &str)> {
    let (layer, rest) = name.strip_prefix("blk.")?.split_once('.')?;
    Some((layer.parse().ok()?, rest))
}

/// If neither the header nor this table gives a sliding-window pattern, every layer has full attention.
fn is_swa_layer(header: &GgufHeader, layer: u64) -> bool {
    let period =
        match (header.integers.get("attention.sliding_window_pattern").map(Vec::as_slice), &*header.architecture) {
            (Some([period]), _) => *period,
            (Some(per_layer), _) => return per_layer.get(layer as usize).is_some_and(|is_swa| *is_swa != 0),
            (None, "gemma2" | "gpt-oss") => 2,
            (None, "cohere2") => 4,
            (None, "gemma3n") => 5,
            (None, "gemma3") => 6,
            (None, _) => 1,
        };
    header.get_max_integer("attention.sliding_window").is_some_and(|window_size| window_size > 0)
        && period > 0
        && !(layer + 1).is_multiple_of(period)
}

fn get_kv_bytes_per_token(header: &GgufHeader, layer: u64, tensors: &[&str]) -> f64 {
    let head_count = header.get_layer_integer("attention.head_count", layer).unwrap_or(0);
    let get_size = |key: &str| {
        let in_window = header.get_max_integer(&format!("attention.{key}_swa")).filter(|_| is_swa_layer(header, layer));
        let get_default = || header.get_max_integer("embedding_length")?.checked_div(head_count);
        in_window.or_else(|| header.get_max_integer(&format!("attention.{key}"))).or_else(get_default).unwrap_or(0)
            as f64
    };
    let has_tensor = |prefix: &str| tensors.iter().any(|name| name.starts_with(prefix));
    let kv_head_count = header.get_layer_integer("attention.head_count_kv", layer).unwrap_or(head_count) as f64;
    if has_tensor("attn_k_b.") {
        // Multi-head latent attention (MLA) has no separate V cache.
        kv_head_count * get_size("key_length") * F16_BYTES
    } else if has_tensor("attn_k.") || has_tensor("attn_kv_") || has_tensor("attn_qkv.") && !has_tensor("ssm_") {
        kv_head_count * (get_size("key_length") + get_size("value_length")) * F16_BYTES
    } else {
        0.0
    }
}

impl MemoryRequirements {
    pub fn from_header(header: &GgufHeader) -> Result<Self> {
        ensure!(
            !header.is_projector(),
            "this is a multimodal projector (mmproj): specify the model that it belongs to"
        );
        let get_size = |key: &str| header.get_max_integer(key).unwrap_or(0) as f64;
        let layer_count = header.get_max_integer("block_count").filter(|count| *count <= MAX_LAYERS);
        let layer_count = layer_count.context("its header has no valid block_count, so it is not a language model")?;
        // Multi-token prediction layers are not loaded.
        let loaded_layer_count =
            layer_count.saturating_sub(header.get_max_integer("nextn_predict_layers").unwrap_or(0));
        let kv_layer_count =
            loaded_layer_count.saturating_sub(header.get_max_integer("attention.shared_kv_layers").unwrap_or(0));
        let is_causal = header.get_max_integer("attention.causal") != Some(0);
        let experts_used = get_size("expert_used_count").max(1.0);
        let feed_forward = get_size("feed_forward_length").max(get_size("expert_feed_forward_length") * experts_used);
        let mut requirements = Self {
            window_size: get_size("attention.sliding_window"),
            activation_bytes: (3.0 * feed_forward + (4.0 + experts_used) * get_size("embedding_length")) * F32_BYTES,
            head_count: get_size("attention.head_count"),
            max_context_size: header.get_max_integer("context_length").unwrap_or(u32::MAX.into()),
            has_recurrent_layers: (header.tensors.keys().filter_map(|name| parse_layer_tensor_name(name)))
                .any(|(_, tensor)| tensor.starts_with("ssm_") || tensor.starts_with("shortconv.")),
            ..Self::default()
        };

        let has_tied_embeddings = is_causal && !header.tensors.contains_key("output.weight");
        for (name, tensor) in &header.tensors {
            let is_output = name == "token_embd.weight" && has_tied_embeddings;
            let is_input = INPUT_EMBEDDINGS.iter().any(|prefix| name.starts_with(prefix));
            if is_input && !is_output
                || parse_layer_tensor_name(name).is_some_and(|(layer, _)| layer >= loaded_layer_count)
            {
                continue;
            }
            let active_fraction =
                if name.contains("_exps.") { experts_used / get_size("expert_count").max(1.0) } else { 1.0 };
            requirements.weight_bytes += tensor.bytes;
            requirements.bytes_read_per_token += tensor.bytes * active_fraction;
        }

        let (inner, state) = (get_size("ssm.inner_size"), get_size("ssm.state_size"));
        let conv_state_size =
            (get_size("ssm.conv_kernel") - 1.0).max(0.0) * (inner + 2.0 * get_size("ssm.group_count") * state);
        for (layer, tensors) in group_tensors_by_layer(header).range(..kv_layer_count).filter(|_| is_causal) {
            let is_swa = is_swa_layer(header, *layer);
            *(if is_swa { &mut requirements.swa_kv_bytes_per_token } else { &mut requirements.kv_bytes_per_token }) +=
                get_kv_bytes_per_token(header, *layer, tensors);
            if tensors.iter().any(|name| name.starts_with("ssm_")) {
                requirements.recurrent_state_bytes += (conv_state_size + state * inner) * F32_BYTES * SLOT_COUNT;
            }
        }
        Ok(requirements)
    }

    pub fn cache_bytes(&self, context: u64) -> f64 {
        let in_window = (self.window_size * SLOT_COUNT + UBATCH_SIZE).min(context as f64);
        self.kv_bytes_per_token * context as f64 + self.swa_kv_bytes_per_token * in_window + self.recurrent_state_bytes
    }

    /// Per GPU, for one micro-batch. Without flash attention, every head's scores are stored.
    pub fn compute_buffer_bytes(&self, context: u64, flash_attention: bool) -> f64 {
        let bytes_per_cell = if flash_attention { F16_BYTES + F32_BYTES } else { (self.head_count + 2.0) * F32_BYTES };
        UBATCH_SIZE * (self.activation_bytes + bytes_per_cell * context as f64)
    }
}
