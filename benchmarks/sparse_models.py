"""Writes sparse GGUF files that have a real model's shapes and weight types, but no weights."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from gguf import GGMLQuantizationType as TensorType
from gguf_writer import write_sparse_file
from shapes import MODELS

# llama-quantize's fallbacks for a row length that is not a multiple of 256.
FALLBACK_TYPES = {
    TensorType.Q3_K: TensorType.Q4_0,
    TensorType.Q4_K: TensorType.Q5_0,
    TensorType.Q5_K: TensorType.Q5_1,
    TensorType.Q6_K: TensorType.Q8_0,
    TensorType.IQ4_XS: TensorType.IQ4_NL,
}


def get_tensor_type(name: str, dimensions: tuple[int, ...], file_type: str) -> TensorType:
    """Follows llama-quantize, except that every second layer gets the higher-precision type."""
    if len(dimensions) != 2:
        return TensorType.F32
    tensor_type = TensorType[file_type.removesuffix("_M").removesuffix("_S")]
    if name == "token_embd.weight":
        tensor_type = TensorType.Q8_0 if file_type == "Q8_0" else TensorType.Q6_K
    elif file_type.endswith("_M") and name.split(".")[2] in ("attn_v", "ffn_down"):
        tensor_type = tensor_type if int(name.split(".")[1]) % 2 else TensorType.Q6_K
    return FALLBACK_TYPES.get(tensor_type, tensor_type) if dimensions[1] % 256 else tensor_type


def write_model(directory: Path, model: str, file_type: str, layer_count: int) -> Path:
    path = directory / f"{model}-{file_type}-{layer_count}.gguf"
    if not path.exists():
        shape = replace(MODELS[model], layer_count=layer_count)
        write_sparse_file(path, shape, partial(get_tensor_type, file_type=file_type))
    return path
