"""test_models.py OUTPUT_DIRECTORY: writes tiny models for what the self-test's does not cover."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np
from architectures import ModelShape, list_tensors
from gguf import GGMLQuantizationType as TensorType
from gguf_writer import create_writer, write_file
from self_test import SHAPE, add_tokenizer, generate_bytes, generate_matrix

TensorShapes = list[tuple[str, tuple[int, ...]]]

ENCODER_SHAPE = ModelShape(
    "bert", 256, 512, head_count=8, kv_head_count=8, head_size=32, vocab_size=SHAPE.vocab_size
)
# Shorter than the batches that `warm` and `llama-bench` try.
ENCODER_CONTEXT_LENGTH = 256
# One layer of Qwen3-8B's attention, the longest-running operation at a large context depth.
WIDE_ATTENTION_SHAPE = replace(SHAPE, head_count=32, kv_head_count=8, head_size=128, layer_count=1)
# BitNet has an RMS norm directly after attention. Our attention kernel never matches head size 96.
# It declines head size 64 for a quantized KV cache, or for a few tokens at a large depth.
BITNET_SHAPES = [
    ModelShape(
        "bitnet", 768, 512, head_count, head_count, 768 // head_count, vocab_size=SHAPE.vocab_size
    )
    for head_count in (8, 12)
]
# In pixels. Both are square.
IMAGE_SIZE, PATCH_SIZE = 64, 8
VISION_EMBEDDING_LENGTH = 160


def list_encoder_tensors() -> Iterator[tuple[str, tuple[int, ...]]]:
    embedding_length, feed_forward_length = (
        ENCODER_SHAPE.embedding_length,
        ENCODER_SHAPE.feed_forward_length,
    )
    yield "token_embd.weight", (ENCODER_SHAPE.vocab_size, embedding_length)
    yield "position_embd.weight", (ENCODER_CONTEXT_LENGTH, embedding_length)
    norms = ["token_embd_norm"]
    for layer in (f"blk.{layer_index}" for layer_index in range(ENCODER_SHAPE.layer_count)):
        for name in ("q", "k", "v", "output"):
            yield f"{layer}.attn_{name}.weight", (embedding_length, embedding_length)
        yield f"{layer}.ffn_up.weight", (feed_forward_length, embedding_length)
        yield f"{layer}.ffn_down.weight", (embedding_length, feed_forward_length)
        norms += [f"{layer}.attn_output_norm", f"{layer}.layer_output_norm"]
    yield from (
        (f"{norm}.{suffix}", (embedding_length,)) for norm in norms for suffix in ("weight", "bias")
    )


def create_encoder_writer(path: Path, pooling: gguf.PoolingType) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(path, ENCODER_SHAPE.architecture)
    writer.add_block_count(ENCODER_SHAPE.layer_count)
    writer.add_context_length(ENCODER_CONTEXT_LENGTH)
    writer.add_embedding_length(ENCODER_SHAPE.embedding_length)
    writer.add_feed_forward_length(ENCODER_SHAPE.feed_forward_length)
    writer.add_head_count(ENCODER_SHAPE.head_count)
    writer.add_layer_norm_eps(1e-12)
    writer.add_causal_attention(False)
    writer.add_token_type_count(2)
    writer.add_pooling_type(pooling)
    return writer


def write_random_model(
    writer: gguf.GGUFWriter,
    tensor_shapes: TensorShapes,
    tensor_type: TensorType,
    nan_tensor: str = "",
) -> None:
    """Fills the tensors with pseudorandom values, and the 1-D tensor `nan_tensor` with NaN."""
    add_tokenizer(writer)
    for name, dimensions in tensor_shapes:
        if len(dimensions) == 1:
            scale = np.nan if name == nan_tensor else 1 / 256
            writer.add_tensor(name, generate_bytes(name, *dimensions).astype(np.float32) * scale)
        else:
            writer.add_tensor(
                name,
                generate_matrix(name, dimensions[0], dimensions[1], tensor_type),
                raw_dtype=tensor_type,
            )
    write_file(writer)


def write_bitnet(path: Path, shape: ModelShape) -> None:
    tensor_shapes = list(list_tensors(shape))
    for layer_index in range(shape.layer_count):
        tensor_shapes.append((f"blk.{layer_index}.attn_sub_norm.weight", (shape.embedding_length,)))
        tensor_shapes.append(
            (f"blk.{layer_index}.ffn_sub_norm.weight", (shape.feed_forward_length,))
        )
    write_random_model(create_writer(path, shape), tensor_shapes, TensorType.Q8_0)


def list_vision_tensors() -> Iterator[tuple[str, tuple[int, ...]]]:
    embedding_length = VISION_EMBEDDING_LENGTH
    yield "v.patch_embd.weight", (embedding_length, 3, PATCH_SIZE, PATCH_SIZE)
    yield "v.position_embd.weight", ((IMAGE_SIZE // PATCH_SIZE) ** 2, embedding_length)
    for name in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down"):
        yield f"v.blk.0.{name}.weight", (embedding_length, embedding_length)
    for norm in ("blk.0.ln1", "blk.0.ln2", "post_ln"):
        yield from ((f"v.{norm}.{suffix}", (embedding_length,)) for suffix in ("weight", "bias"))
    yield "mm.soft_emb_norm.weight", (embedding_length,)
    yield "mm.input_projection.weight", (embedding_length, SHAPE.embedding_length)


def write_vision_encoder(path: Path) -> None:
    """A one-layer Gemma 3 vision encoder that projects to the self-test model's embeddings."""
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.GEMMA3)
    writer.add_vision_image_size(IMAGE_SIZE)
    writer.add_vision_patch_size(PATCH_SIZE)
    writer.add_vision_projector_scale_factor(2)
    writer.add_vision_embedding_length(VISION_EMBEDDING_LENGTH)
    writer.add_vision_feed_forward_length(VISION_EMBEDDING_LENGTH)
    writer.add_vision_projection_dim(SHAPE.embedding_length)
    writer.add_vision_block_count(1)
    writer.add_vision_head_count(2)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    for name, dimensions in list_vision_tensors():
        values = (generate_bytes(name, *dimensions).astype(np.float32) - 127.5) / 512
        is_scale = len(dimensions) == 1 and name.endswith("weight")
        is_f16 = len(dimensions) > 1 and "position" not in name
        writer.add_tensor(name, values.astype(np.float16) if is_f16 else values + is_scale)
    write_file(writer)


def main(directory: Path) -> None:
    encoder, mean = list(list_encoder_tensors()), gguf.PoolingType.MEAN
    write_random_model(
        create_encoder_writer(directory / "embedding.gguf", mean), encoder, TensorType.Q8_0
    )
    nan_tensor = "token_embd_norm.bias"
    write_random_model(
        create_encoder_writer(directory / "nan-embedding.gguf", mean),
        encoder,
        TensorType.Q8_0,
        nan_tensor,
    )
    classifier: TensorShapes = [
        ("cls.output.weight", (ENCODER_SHAPE.embedding_length,)),
        ("cls.output.bias", (1,)),
    ]
    reranker = create_encoder_writer(directory / "reranking.gguf", gguf.PoolingType.RANK)
    write_random_model(reranker, encoder + classifier, TensorType.Q8_0)

    decoder = list(list_tensors(SHAPE))
    write_random_model(
        create_writer(directory / "nan.gguf", SHAPE), decoder, TensorType.Q8_0, "output_norm.weight"
    )
    wide = create_writer(directory / "wide-attention.gguf", WIDE_ATTENTION_SHAPE)
    write_random_model(wide, list(list_tensors(WIDE_ATTENTION_SHAPE)), TensorType.Q4_1)
    for shape in BITNET_SHAPES:
        write_bitnet(directory / f"bitnet-{shape.head_size}.gguf", shape)
    write_vision_encoder(directory / "vision-encoder.gguf")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
