"""precompiled_headers.py OUTPUT_DIRECTORY: writes the headers from which shaders are precompiled.

A shader depends on the attention shape or on a weight type, never on both. So each shape is written
once, and each type twice: with an embedding length that is a multiple of the large tile size, and
with one that is not.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from gguf import GGMLQuantizationType as TensorType
from gguf_writer import write_header
from shapes import MODELS

# Keys of MODELS. A comment names other models that get the same shaders.
MODEL_NAMES = [
    "TinyLlama",
    "SmolLM2-1.7B",
    "Llama-3.2-3B",
    "Llama-3-8B",  # Mistral 7B
    "Llama-2-7B",
    "Qwen2.5-0.5B",
    "Qwen2.5-1.5B",
    "Qwen2.5-3B",
    "Qwen2.5-7B",
    "Qwen3-0.6B",
    "Qwen3-4B",
    "Qwen3.5-0.8B",  # Qwen3.5 2B
    "Qwen3.5-4B",  # Qwen3.5 9B
    "Gemma-2-2B",
    "Gemma-3-1B",
    "Gemma-3-4B",
    "Gemma-4-E2B",
    "Gemma-4-E4B",
    "LFM2-350M",
    "LFM2-1.2B",
]
UNALIGNED_MODEL, ALIGNED_MODEL = "SmolLM2-135M", "Llama-3.2-1B"
# Two layers cover both layer types of a hybrid model, and a small vocabulary saves memory.
LAYER_COUNT, VOCAB_SIZE = 2, 32000
SMALL_BLOCK_TYPES = [
    TensorType.Q4_0,
    TensorType.Q4_1,
    TensorType.Q5_0,
    TensorType.Q5_1,
    TensorType.Q8_0,
    TensorType.IQ4_NL,
    TensorType.F16,
]
SUPER_BLOCK_TYPES = [
    TensorType.Q3_K,
    TensorType.Q4_K,
    TensorType.Q5_K,
    TensorType.Q6_K,
    TensorType.IQ4_XS,
]


def get_tensor_type(name: str, dimensions: tuple[int, ...], weight_type: TensorType) -> TensorType:
    """Follows llama-quantize, which does not quantize vectors and convolution kernels."""
    if len(dimensions) == 1 or name.endswith((".conv.weight", "conv1d.weight")):
        return TensorType.F32
    return TensorType.BF16 if name == "per_layer_model_proj.weight" else weight_type


def main(output_directory: Path) -> None:
    models = [(name, TensorType.Q4_0) for name in MODEL_NAMES]
    models += [(UNALIGNED_MODEL, weight_type) for weight_type in SMALL_BLOCK_TYPES]
    models += [
        (ALIGNED_MODEL, weight_type) for weight_type in SMALL_BLOCK_TYPES + SUPER_BLOCK_TYPES
    ]
    for index, (name, weight_type) in enumerate(models):
        shape = replace(MODELS[name], layer_count=LAYER_COUNT, vocab_size=VOCAB_SIZE)
        path = output_directory / f"{index:02}-{shape.architecture}"
        write_header(path, shape, partial(get_tensor_type, weight_type=weight_type))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
