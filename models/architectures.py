"""The GGUF metadata and the tensor shapes of each model architecture."""

from collections.abc import Iterator
from dataclasses import dataclass

import gguf

SHORTCONV_KERNEL_SIZE = 3
# Qwen3.5's recurrent layers, which are gated delta nets.
DELTA_CONV_KERNEL_SIZE = 4
DELTA_HEAD_SIZE = 128
DELTA_KEY_HEAD_COUNT = 16
# The length of Gemma 4's per-layer token embeddings.
PER_LAYER_EMBEDDING_LENGTH = 256

TensorShapes = Iterator[tuple[str, tuple[int, ...]]]


@dataclass(frozen=True)
class ModelShape:
    architecture: str
    embedding_length: int
    feed_forward_length: int
    head_count: int
    kv_head_count: int
    head_size: int
    vocab_size: int = 32000
    layer_count: int = 2
    delta_value_head_count: int = 0

    def get_head_size(self, layer_index: int) -> int:
        """Gemma 4 halves the head size in its sliding-window layers."""
        is_halved = self.architecture == "gemma4" and layer_index % 2 == 0
        return self.head_size // 2 if is_halved else self.head_size


def add_hyperparameters(writer: gguf.GGUFWriter, shape: ModelShape) -> None:
    writer.add_block_count(shape.layer_count)
    writer.add_context_length(32768)
    writer.add_vocab_size(shape.vocab_size)
    writer.add_embedding_length(shape.embedding_length)
    writer.add_feed_forward_length(shape.feed_forward_length)
    writer.add_head_count(shape.head_count)
    # In LFM2, a layer with 0 KV heads is a convolution layer.
    kv_head_counts = [
        shape.kv_head_count * (layer_index % 2) for layer_index in range(shape.layer_count)
    ]
    writer.add_head_count_kv(
        kv_head_counts if shape.architecture == "lfm2" else shape.kv_head_count
    )
    writer.add_key_length(shape.head_size)
    writer.add_value_length(shape.head_size)
    writer.add_layer_norm_rms_eps(1e-5)
    if shape.architecture == "lfm2":
        writer.add_shortconv_l_cache(SHORTCONV_KERNEL_SIZE)
    if shape.architecture.startswith("gemma"):
        writer.add_sliding_window(1024)
        writer.add_sliding_window_pattern(
            [layer_index % 2 == 0 for layer_index in range(shape.layer_count)]
        )
    if shape.architecture == "gemma4":
        writer.add_key_length_swa(shape.get_head_size(0))
        writer.add_value_length_swa(shape.get_head_size(0))
        writer.add_embedding_length_per_layer_input(PER_LAYER_EMBEDDING_LENGTH)
        writer.add_final_logit_softcapping(30)
    if shape.architecture == "qwen35":
        writer.add_full_attention_interval(2)
        writer.add_rope_dimension_count(64)
        writer.add_rope_dimension_sections([11, 11, 10, 0])
        writer.add_ssm_conv_kernel(DELTA_CONV_KERNEL_SIZE)
        writer.add_ssm_state_size(DELTA_HEAD_SIZE)
        writer.add_ssm_group_count(DELTA_KEY_HEAD_COUNT)
        writer.add_ssm_time_step_rank(shape.delta_value_head_count)
        writer.add_ssm_inner_size(shape.delta_value_head_count * DELTA_HEAD_SIZE)


def list_attention_tensors(shape: ModelShape, head_size: int) -> TensorShapes:
    query_length, key_length = shape.head_count * head_size, shape.kv_head_count * head_size
    gate_length = query_length if shape.architecture == "qwen35" else 0
    for name, row_count in (
        ("q", query_length + gate_length),
        ("k", key_length),
        ("v", key_length),
    ):
        yield f"attn_{name}.weight", (row_count, shape.embedding_length)
        if shape.architecture == "qwen2":
            yield f"attn_{name}.bias", (row_count,)
        if shape.architecture in ("qwen3", "qwen35", "gemma3", "gemma4", "lfm2") and name != "v":
            yield f"attn_{name}_norm.weight", (head_size,)
    yield "attn_output.weight", (shape.embedding_length, query_length)


def list_delta_net_tensors(shape: ModelShape) -> TensorShapes:
    head_count = shape.delta_value_head_count
    value_length = head_count * DELTA_HEAD_SIZE
    conv_channel_count = 2 * DELTA_KEY_HEAD_COUNT * DELTA_HEAD_SIZE + value_length
    yield "attn_qkv.weight", (conv_channel_count, shape.embedding_length)
    yield "attn_gate.weight", (value_length, shape.embedding_length)
    yield "ssm_conv1d.weight", (conv_channel_count, DELTA_CONV_KERNEL_SIZE)
    yield "ssm_dt.bias", (head_count,)
    yield "ssm_a", (head_count,)
    yield "ssm_alpha.weight", (head_count, shape.embedding_length)
    yield "ssm_beta.weight", (head_count, shape.embedding_length)
    yield "ssm_norm.weight", (DELTA_HEAD_SIZE,)
    yield "ssm_out.weight", (shape.embedding_length, value_length)


def list_layer_tensors(shape: ModelShape, layer_index: int) -> TensorShapes:
    norms = ["attn_norm", "post_attention_norm" if shape.architecture == "qwen35" else "ffn_norm"]
    if shape.architecture.startswith("gemma"):
        norms += ["post_attention_norm", "post_ffw_norm"]
    yield from ((f"{norm}.weight", (shape.embedding_length,)) for norm in norms)
    if shape.architecture == "lfm2" and layer_index % 2 == 0:
        yield "shortconv.conv.weight", (shape.embedding_length, SHORTCONV_KERNEL_SIZE)
        yield "shortconv.in_proj.weight", (3 * shape.embedding_length, shape.embedding_length)
        yield "shortconv.out_proj.weight", (shape.embedding_length, shape.embedding_length)
    elif shape.architecture == "qwen35" and layer_index % 2 == 0:
        yield from list_delta_net_tensors(shape)
    else:
        yield from list_attention_tensors(shape, shape.get_head_size(layer_index))
    if shape.architecture == "gemma4":
        yield "inp_gate.weight", (PER_LAYER_EMBEDDING_LENGTH, shape.embedding_length)
        yield "proj.weight", (shape.embedding_length, PER_LAYER_EMBEDDING_LENGTH)
        yield "post_norm.weight", (shape.embedding_length,)
        yield "layer_output_scale.weight", (1,)
    yield "ffn_gate.weight", (shape.feed_forward_length, shape.embedding_length)
    yield "ffn_up.weight", (shape.feed_forward_length, shape.embedding_length)
    yield "ffn_down.weight", (shape.embedding_length, shape.feed_forward_length)


def list_tensors(shape: ModelShape) -> TensorShapes:
    """Yields each tensor's name and dimensions, in numpy's order (rows first)."""
    yield "token_embd.weight", (shape.vocab_size, shape.embedding_length)
    final_norm = "token_embd_norm" if shape.architecture == "lfm2" else "output_norm"
    yield f"{final_norm}.weight", (shape.embedding_length,)
    if shape.architecture == "gemma4":
        yield "rope_freqs.weight", (shape.head_size // 2,)
        yield (
            "per_layer_token_embd.weight",
            (shape.vocab_size, shape.layer_count * PER_LAYER_EMBEDDING_LENGTH),
        )
        yield (
            "per_layer_model_proj.weight",
            (shape.layer_count * PER_LAYER_EMBEDDING_LENGTH, shape.embedding_length),
        )
        yield "per_layer_proj_norm.weight", (PER_LAYER_EMBEDDING_LENGTH,)
    for layer_index in range(shape.layer_count):
        yield from (
            (f"blk.{layer_index}.{name}", dimensions)
            for name, dimensions in list_layer_tensors(shape, layer_index)
        )
