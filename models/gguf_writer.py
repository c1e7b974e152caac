"""Writes GGUF files: complete, header-only, or sparse."""

import math
from collections.abc import Callable
from pathlib import Path

import gguf
import numpy as np
from architectures import ModelShape, add_hyperparameters, list_tensors

# Maps a tensor's name and dimensions to its type.
TypeSelector = Callable[[str, tuple[int, ...]], gguf.GGMLQuantizationType]


def create_writer(path: Path, shape: ModelShape) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(path, shape.architecture)
    add_hyperparameters(writer, shape)
    return writer


def write_file(writer: gguf.GGUFWriter) -> None:
    """Writes the metadata and the tensors that were added to `writer`, and closes it."""
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_header(path: Path, shape: ModelShape, select_type: TypeSelector) -> int:
    """Writes no tokenizer and no tensor data. Returns an upper bound on the data's size."""
    writer = create_writer(path, shape)
    writer.add_tokenizer_model("no_vocab")
    data_bytes = writer.data_alignment
    for name, dimensions in list_tensors(shape):
        tensor_type = select_type(name, dimensions)
        block_size, block_bytes = gguf.GGML_QUANT_SIZES[tensor_type]
        tensor_bytes = math.prod(dimensions) // block_size * block_bytes
        writer.add_tensor_info(name, dimensions, np.dtype(np.float32), tensor_bytes, tensor_type)
        data_bytes += tensor_bytes + writer.data_alignment
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    return data_bytes


def write_sparse_file(path: Path, shape: ModelShape, select_type: TypeSelector) -> None:
    """Writes a loadable model whose tensor data is a file hole, which reads as zeros."""
    data_bytes = write_header(path, shape, select_type)
    with path.open("ab") as file:
        file.truncate(file.tell() + data_bytes)
