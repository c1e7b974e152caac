"""smollm2.py INPUT_DIRECTORY OUTPUT_PATH: converts SmolLM2's safetensors to an F16 GGUF."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf_writer import write_file
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]


def read_tensors(path: Path) -> Iterator[tuple[str, FloatArray]]:
    data = path.read_bytes()
    data_offset = 8 + int.from_bytes(data[:8], "little")
    for name, entry in sorted(json.loads(data[8:data_offset]).items()):
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} has the dtype {entry['dtype']}, expected BF16")
        begin, end = entry["data_offsets"]
        bf16_bits = np.frombuffer(data[data_offset + begin : data_offset + end], np.uint16)
        yield name, (bf16_bits.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def permute_for_rope(weights: FloatArray, head_count: int) -> FloatArray:
    """RoPE pairs row i with row i + head_size / 2 in Transformers, and adjacent rows in
    llama.cpp."""
    row_count, column_count = weights.shape
    return (
        weights.reshape(head_count, 2, -1, column_count)
        .swapaxes(1, 2)
        .reshape(row_count, column_count)
    )


def add_tokenizer(writer: gguf.GGUFWriter, directory: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    token_ids = tokenizer["model"]["vocab"]
    special_ids = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    token_types = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(token_ids, key=token_ids.get))
    writer.add_token_types(
        [
            token_types.CONTROL if token_id in special_ids else token_types.NORMAL
            for token_id in range(len(token_ids))
        ]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    tokenizer_config = json.loads((directory / "tokenizer_config.json").read_bytes())
    writer.add_chat_template(tokenizer_config["chat_template"])


def main(directory: Path, output_path: Path) -> None:
    config = json.loads((directory / "config.json").read_bytes())
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(output_path, "llama")
    writer.add_name("SmolLM2 135M Instruct")
    writer.add_license("apache-2.0")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(head_counts["q_proj"])
    writer.add_head_count_kv(head_counts["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer, directory, config)

    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_tensors(directory / "model.safetensors"):
        if rope_head_count := head_counts.get(name.split(".")[-2]):
            weights = permute_for_rope(weights, rope_head_count)
        stored = weights.astype(np.float16) if weights.ndim == 2 else weights
        writer.add_tensor(name_map[name.removesuffix(".weight")] + ".weight", stored)
    write_file(writer)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
