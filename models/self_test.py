"""self_test.py OUTPUT_PATH: writes the tiny model whose logits the launcher compares.

Its weights are pseudorandom, in the most common quantization types. Each tensor's blocks are drawn
from a small pool, so that the file compresses well.
"""

import hashlib
import itertools
import math
import string
import sys
from pathlib import Path

import gguf
import numpy as np
from architectures import ModelShape, list_tensors
from gguf import GGMLQuantizationType as TensorType
from gguf_writer import create_writer, write_file
from numpy.typing import NDArray

ByteArray = NDArray[np.uint8]

SHAPE = ModelShape("llama", 256, 512, head_count=4, kv_head_count=2, head_size=64, vocab_size=512)
TENSOR_TYPES = {
    "attn_k": TensorType.Q5_0,
    "attn_v": TensorType.Q8_0,
    "ffn_up": TensorType.Q4_0,
    "ffn_down": TensorType.Q6_K,
}
POOL_BLOCK_COUNT = 256
WEIGHT_STDDEV = 1 / math.sqrt(SHAPE.embedding_length)
# The 3 control tokens and the 256 byte tokens come first.
FIRST_WORD_TOKEN = 259


def generate_bytes(seed: str, *dimensions: int) -> ByteArray:
    """Pseudorandom bytes that depend only on `seed`, not on the machine or numpy's version."""
    data = hashlib.shake_128(seed.encode()).digest(math.prod(dimensions))
    return np.frombuffer(data, np.uint8).reshape(dimensions).copy()


def encode_f16(value: float) -> ByteArray:
    return np.array([value], np.float16).view(np.uint8)


def generate_block_pool(tensor_type: TensorType) -> ByteArray:
    block_size, block_bytes = gguf.GGML_QUANT_SIZES[tensor_type]
    blocks = generate_bytes(tensor_type.name, POOL_BLOCK_COUNT, block_bytes)
    # gguf-py cannot quantize to K-quants. These scales give the random quants a mean near 0.
    if tensor_type == TensorType.Q4_K:
        scales = 8 + blocks[:, 4:8] % 8
        blocks[:, 0:2], blocks[:, 2:4] = (
            encode_f16(WEIGHT_STDDEV / 54),
            encode_f16(WEIGHT_STDDEV / 54 * 7.5),
        )
        blocks[:, 4:16] = np.hstack([scales, scales, scales[:, ::-1] * 0x11])
    elif tensor_type == TensorType.Q6_K:
        blocks[:, 192:208] = 8 + blocks[:, 192:208] % 8
        blocks[:, 208:210] = encode_f16(WEIGHT_STDDEV / 217)
    else:
        floats = (
            generate_bytes(tensor_type.name, POOL_BLOCK_COUNT, block_size).astype(np.float32)
            - 127.5
        ) * (WEIGHT_STDDEV / 74)
        blocks = gguf.quantize(floats, tensor_type)
    return blocks


def generate_matrix(
    name: str, row_count: int, column_count: int, tensor_type: TensorType
) -> ByteArray:
    block_indices = generate_bytes(
        name, row_count, column_count // gguf.GGML_QUANT_SIZES[tensor_type][0]
    )
    return generate_block_pool(tensor_type)[block_indices].reshape(row_count, -1)


def add_tokenizer(writer: gguf.GGUFWriter) -> None:
    pairs = itertools.product(string.ascii_lowercase, repeat=2)
    words = ["\u2581" + "".join(pair) for pair in pairs][: SHAPE.vocab_size - FIRST_WORD_TOKEN]
    token_types = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{n:02X}>" for n in range(256)), *words])
    writer.add_token_scores([0.0] * SHAPE.vocab_size)
    writer.add_token_types(
        [
            token_types.UNKNOWN,
            *[token_types.CONTROL] * 2,
            *[token_types.BYTE] * 256,
            *[token_types.NORMAL] * len(words),
        ]
    )


def main(output_path: Path) -> None:
    writer = create_writer(output_path, SHAPE)
    add_tokenizer(writer)
    for name, dimensions in list_tensors(SHAPE):
        if len(dimensions) == 1:
            writer.add_tensor(
                name, generate_bytes(name, *dimensions).astype(np.float32) / 512 + 0.75
            )
        else:
            tensor_type = TENSOR_TYPES.get(name.split(".")[-2], TensorType.Q4_K)
            writer.add_tensor(
                name,
                generate_matrix(name, dimensions[0], dimensions[1], tensor_type),
                raw_dtype=tensor_type,
            )
    # Only word tokens get nonzero logits, so that the model generates printable text.
    output = generate_matrix("output", SHAPE.vocab_size, SHAPE.embedding_length, TensorType.Q6_K)
    output[:FIRST_WORD_TOKEN] = 0
    writer.add_tensor("output.weight", output, raw_dtype=TensorType.Q6_K)
    write_file(writer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
