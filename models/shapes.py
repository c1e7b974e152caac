"""The shapes of published models, for shader precompilation and the benchmarks."""

from architectures import ModelShape

# The columns are ModelShape's fields. Only the benchmarks read `vocab_size` and `layer_count`, so a
# model that none of them uses leaves those at their defaults.
MODELS = {
    "SmolLM2-135M": ModelShape("llama", 576, 1536, 9, 3, 64, 49152, 30),
    "SmolLM2-1.7B": ModelShape("llama", 2048, 8192, 32, 32, 64),
    "TinyLlama": ModelShape("llama", 2048, 5632, 32, 4, 64, 32000, 22),
    "Llama-2-7B": ModelShape("llama", 4096, 11008, 32, 32, 128),
    "Llama-3-8B": ModelShape("llama", 4096, 14336, 32, 8, 128, 128256, 32),
    "Llama-3.2-1B": ModelShape("llama", 2048, 8192, 32, 8, 64),
    "Llama-3.2-3B": ModelShape("llama", 3072, 8192, 24, 8, 128, 128256, 28),
    "Qwen2.5-0.5B": ModelShape("qwen2", 896, 4864, 14, 2, 64, 151936, 24),
    "Qwen2.5-1.5B": ModelShape("qwen2", 1536, 8960, 12, 2, 128, 151936, 28),
    "Qwen2.5-3B": ModelShape("qwen2", 2048, 11008, 16, 2, 128),
    "Qwen2.5-7B": ModelShape("qwen2", 3584, 18944, 28, 4, 128),
    "Qwen3-0.6B": ModelShape("qwen3", 1024, 3072, 16, 8, 128, 151936, 28),
    "Qwen3-4B": ModelShape("qwen3", 2560, 9728, 32, 8, 128, 151936, 36),
    "Qwen3.5-0.8B": ModelShape("qwen35", 1024, 3584, 8, 2, 256, delta_value_head_count=16),
    "Qwen3.5-4B": ModelShape("qwen35", 2560, 9216, 16, 4, 256, delta_value_head_count=32),
    "Gemma-2-2B": ModelShape("gemma2", 2304, 9216, 8, 4, 256),
    "Gemma-3-1B": ModelShape("gemma3", 1152, 6912, 4, 1, 256, 262144, 26),
    "Gemma-3-4B": ModelShape("gemma3", 2560, 10240, 8, 4, 256),
    "Gemma-4-E2B": ModelShape("gemma4", 1536, 6144, 8, 1, 512),
    "Gemma-4-E4B": ModelShape("gemma4", 2560, 10240, 8, 2, 512),
    "LFM2-350M": ModelShape("lfm2", 1024, 4608, 16, 8, 64),
    "LFM2-1.2B": ModelShape("lfm2", 2048, 8192, 32, 8, 64),
    # These two use their own dimensions with Llama's architecture.
    "Granite-3-2B": ModelShape("llama", 2048, 8192, 32, 8, 64, 49155, 40),
    "Phi-3-mini": ModelShape("llama", 3072, 8192, 32, 32, 96, 32064, 32),
}
