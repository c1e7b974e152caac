// Converts activations to the format of packed_activations.glsl. A lane handles one block of one pair of columns.
#version 460

#include "matmul_base.glsl"
#include "packed_activations.glsl"

layout(binding = INPUTS_BINDING) readonly buffer InputVec4s { vec4 input_vec4s[]; };
layout(binding = OUTPUTS_BINDING) writeonly buffer PackedActivations { ivec4 packed_activations[]; };

// A dot product must fit in 16 bits: 16 activations with 6-bit quants, or 32 with 5-bit quants. So the absolute
// values of 16 activations may sum to 1023, less 8 for rounding.
const float MAX_ABS_SUM = 1014;
// The second column of a pair has the top 8 of 24 bits. The first is bounded only by `MAX_ABS_SUM`.
const float MAX_HIGH_VALUE = 127;

// In this shader `TYPE` is the ggml_type of the output.
const bool OUTPUTS_F16 = TYPE == 1;

struct ActivationBlock {
  vec4 vectors[ACTIVATION_BLOCK_SIZE / 4];
  float scale;
  float sum;
};

// For non-negative values. max() would drop a NaN, which must reach the logits to be detected.
float max_propagating_nan(float a, float b) { return uintBitsToFloat(max(floatBitsToUint(a), floatBitsToUint(b))); }

ActivationBlock load_activation_block(uint column, uint block_index, float max_quant) {
  ActivationBlock block;
  block.sum = 0;
  vec4 abs_max = vec4(0);
  vec2 abs_sums = vec2(0);
  [[unroll]] for (uint n = 0; n < ACTIVATION_BLOCK_SIZE / 4; n++) {
    block.vectors[n] = input_vec4s[2 * get_column_offset(input_strides, column) + block_index * ACTIVATION_BLOCK_SIZE / 4 + n];
    block.sum = accumulate_dot(block.sum, block.vectors[n], vec4(1));
    abs_sums[n / 4] = accumulate_dot(abs_sums[n / 4], abs(block.vectors[n]), vec4(1));
    abs_max = max(abs_max, abs(block.vectors[n]));
  }
  const float block_max = max(max(abs_max.x, abs_max.y), max(abs_max.z, abs_max.w));
  block.scale = OUTPUTS_F16
                    ? block_max
                    : max_propagating_nan(block_max / max_quant, max_propagating_nan(abs_sums.x, abs_sums.y) / MAX_ABS_SUM);
  return block;
}

// The lower bound avoids a division by zero for a block of zeros.
vec4 get_scaled_inputs(ActivationBlock block, uint n) { return block.vectors[n] * (1 / max(block.scale, 1e-30)); }

ivec4 pack_pairs(vec4 first, vec4 second) {
  if (!OUTPUTS_F16) return ivec4(roundEven(first)) + (ivec4(roundEven(second)) << 16);
  ivec4 words;
  [[unroll]] for (uint n = 0; n < 4; n++)
    words[n] = int(packHalf2x16(vec2(first[n], second[n])));
  return words;
}

void main() {
  const uint block_index = gl_GlobalInvocationID.x / PAIR_COUNT, pair = gl_GlobalInvocationID.x % PAIR_COUNT;
  if (block_index >= row_length / ACTIVATION_BLOCK_SIZE) return;
  const ActivationBlock first = load_activation_block(2 * pair, block_index, MAX_ABS_SUM),
                        second = load_activation_block(2 * pair + 1, block_index, MAX_HIGH_VALUE);
  const uint start = 2 * get_packed_block_offset(block_index);
  [[unroll]] for (uint n = 0; n < ACTIVATION_BLOCK_SIZE / 4; n++)
    packed_activations[start + pair * ACTIVATION_BLOCK_SIZE / 4 + n] =
        pack_pairs(get_scaled_inputs(first, n), get_scaled_inputs(second, n));
  // The GEMM converts both integer sums from the high half of a word, which scales them by 65536.
  const vec2 scales = vec2(first.scale, second.scale) / (OUTPUTS_F16 ? 1 : 65536);
  packed_activations[start + 2 * SCALES_OFFSET + pair] = floatBitsToInt(vec4(scales, first.sum, second.sum));
}
