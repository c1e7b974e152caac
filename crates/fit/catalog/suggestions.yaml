# The models that `fit` suggests, the most capable first. It lists the first few that fit.
#
# name: the argument of llama.cpp's -hf. weight_mib: weights on the GPU. read_mib: weights read per token, if not all.
# kv_kib: KV cache per token. state_mib: recurrent state or sliding-window cache.
# recurrent: it has recurrent layers, which are reported to hang some chips.
# The sizes are derived from published shapes and file sizes, so `fit NAME` is more accurate.
- { name: "unsloth/Qwen3.5-27B-GGUF:Q4_K_M", weight_mib: 15300, kv_kib: 64, state_mib: 600, head_count: 24, recurrent: true, about: The best answers }
- { name: "ggml-org/gpt-oss-20b-GGUF", weight_mib: 10950, read_mib: 2450, kv_kib: 24, state_mib: 24, head_count: 64, about: Reasons well and is fast for its size }
- { name: "unsloth/Qwen3.5-9B-GGUF:Q4_K_M", weight_mib: 4900, kv_kib: 32, state_mib: 200, head_count: 16, recurrent: true, about: A strong model for most work }
- { name: "unsloth/Qwen3.5-4B-GGUF:Q4_K_M", weight_mib: 2620, kv_kib: 32, state_mib: 200, head_count: 16, recurrent: true, about: Good at most things and has a long context }
- { name: "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M", weight_mib: 2380, kv_kib: 144, state_mib: 0, head_count: 32, about: Answers without thinking first }
- { name: "unsloth/Qwen3.5-2B-GGUF:Q4_K_M", weight_mib: 1220, kv_kib: 12, state_mib: 80, head_count: 8, recurrent: true, about: Quick and good for its size }
- { name: "unsloth/Qwen3.5-0.8B-GGUF:Q4_K_M", weight_mib: 510, kv_kib: 12, state_mib: 80, head_count: 8, recurrent: true, about: For simple tasks }
- { name: "unsloth/SmolLM2-135M-Instruct-GGUF:Q4_K_M", weight_mib: 100, kv_kib: 23, state_mib: 0, head_count: 9, about: Only shows that the GPU works }
