// The weight types that dequantize.glsl reads.
#pragma once

#include <algorithm>

#include "core/graph.h"

inline constexpr ggml_type WEIGHT_TYPES[] = {
    GGML_TYPE_F16,  GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1,   GGML_TYPE_Q8_0,
    GGML_TYPE_Q3_K, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K, GGML_TYPE_IQ4_NL, GGML_TYPE_IQ4_XS,
};

// In weights. Two 32-weight blocks always fill whole words.
inline constexpr uint32_t MIN_STEP_SIZE = 64;

// In weights. F16 has no blocks, so the kernels treat 32 values as one.
inline uint32_t get_block_size(ggml_type type) { return std::max<uint32_t>(ggml_blck_size(type), 32); }
inline uint32_t get_block_bytes(ggml_type type) { return ggml_row_size(type, get_block_size(type)); }

inline bool supports_weights(const ggml_tensor* weights) {
  // Only the loaders of 256-weight blocks whose size is not a multiple of 4 accept rows that are not word-aligned.
  const size_t alignment = ggml_blck_size(weights->type) == 256 && ggml_type_size(weights->type) % 4 ? 2 : 4;
  return std::ranges::contains(WEIGHT_TYPES, weights->type) && has_dense_rows(weights) && weights->ne[0] > 0 &&
         weights->ne[0] % MIN_STEP_SIZE == 0 && has_aligned_strides(weights, alignment);
}
