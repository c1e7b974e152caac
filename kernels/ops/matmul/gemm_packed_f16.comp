// As gemm_packed_i16.comp, for wider quants, on a GPU with packed F16 math. Only 32 products are accumulated in F16,
// and those sums in F32.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#include "matmul_base.glsl"
#include "packed_activations.glsl"
#include "gemm_base.glsl"

// The signed quants, which F16 represents exactly.
f16vec2 values[ACTIVATION_BLOCK_SIZE / 2];
float scale;

void dequantize(uint sub_block) {
  scale = get_scale_offset(0, sub_block).x;
  [[unroll]] for (uint n = 0; n < ACTIVATION_BLOCK_SIZE / 4; n++) {
    const vec4 packed = unpack_quants(0, sub_block, n) - SIGN_BIAS;
    values[2 * n] = unpackFloat2x16(packHalf2x16(packed.xy));
    values[2 * n + 1] = unpackFloat2x16(packHalf2x16(packed.zw));
  }
}

void accumulate_row(uint row) {
  [[dont_unroll]] for (uint first = 0; first < row_length; first += ACTIVATION_BLOCK_SIZE) {
    dequantize_at(row, first);
    const uint block_offset = get_packed_block_offset(first / ACTIVATION_BLOCK_SIZE);
    [[unroll]] for (uint pair = 0; pair < PAIR_COUNT; pair++) {
      f16vec2 packed_sums = f16vec2(0);
      [[unroll]] for (uint n = 0; n < ACTIVATION_BLOCK_SIZE; n++) {
        const float word = load_input_vec8(block_offset + pair * ACTIVATION_BLOCK_SIZE / 8 + n / 8)[n % 8 / 4][n % 4];
        packed_sums = fma(f16vec2(values[n / 2][n % 2]), unpackFloat2x16(floatBitsToUint(word)), packed_sums);
      }
      const vec4 scales_and_sums = load_input_vec8(block_offset + SCALES_OFFSET + pair / 2)[pair % 2];
      [[unroll]] for (uint n = 0; n < 2; n++)
        sums[2 * pair + n] += float(packed_sums[n]) * (scale * scales_and_sums[n]);
    }
  }
}
