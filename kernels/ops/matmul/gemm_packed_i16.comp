// As gemm_f32.comp, for quants of up to 6 bits. One integer multiply-add serves two columns.
#version 460
#extension GL_EXT_spirv_intrinsics : require

#include "matmul_base.glsl"
#include "packed_activations.glsl"
#include "gemm_base.glsl"

// OpenCL's s_mad24. Vulkan has no 24-bit multiply, which on GCN is four times as fast as a 32-bit one, but Mesa
// accepts this instruction in any shader.
spirv_instruction(set = "OpenCL.std", id = 167) int mad_i24(int a, int b, int sum);

const uint SUB_BLOCK_COUNT = ACTIVATION_BLOCK_SIZE / SUB_BLOCK_SIZE;

// The two 16-bit sums of a word, each scaled by 65536.
vec2 split_packed_sums(int packed_sums) { return vec2(packed_sums << 16, packed_sums - bitfieldExtract(packed_sums, 0, 16)); }

ivec4 values[ACTIVATION_BLOCK_SIZE / 4];
vec2 scalings[2];

void dequantize(uint first_sub_block) {
  [[unroll]] for (uint n = 0; n < ACTIVATION_BLOCK_SIZE / 4; n++)
    values[n] = unpack_signed_quants(0, first_sub_block + 4 * n / SUB_BLOCK_SIZE, n % (SUB_BLOCK_SIZE / 4));
  [[unroll]] for (uint sub_block = 0; sub_block < SUB_BLOCK_COUNT; sub_block++)
    scalings[sub_block] = get_signed_scale_offset(0, first_sub_block + sub_block);
}

void accumulate_row(uint row) {
  [[dont_unroll]] for (uint first = 0; first < row_length; first += ACTIVATION_BLOCK_SIZE) {
    dequantize_at(row, first);
    const uint block_offset = get_packed_block_offset(first / ACTIVATION_BLOCK_SIZE);
    [[unroll]] for (uint pair = 0; pair < PAIR_COUNT; pair++) {
      mat2x4 loaded[ACTIVATION_BLOCK_SIZE / 8];
      [[unroll]] for (uint vector = 0; vector < ACTIVATION_BLOCK_SIZE / 8; vector++)
        loaded[vector] = load_input_vec8(block_offset + pair * ACTIVATION_BLOCK_SIZE / 8 + vector);
      int packed_sums[SUB_BLOCK_COUNT];
      [[unroll]] for (uint sub_block = 0; sub_block < SUB_BLOCK_COUNT; sub_block++)
        packed_sums[sub_block] = 0;
      // Alternates between the loads, so that LLVM issues them together and waits once.
      [[unroll]] for (uint order = 0; order < ACTIVATION_BLOCK_SIZE; order++) {
        const uint n = order % 4 * 8 + order / 4;
        packed_sums[n / SUB_BLOCK_SIZE] =
            mad_i24(values[n / 4][n % 4], floatBitsToInt(loaded[n / 8][n % 8 / 4][n % 4]), packed_sums[n / SUB_BLOCK_SIZE]);
      }
      vec2 products = vec2(0);
      [[unroll]] for (uint sub_block = 0; sub_block < SUB_BLOCK_COUNT; sub_block++)
        products += split_packed_sums(packed_sums[sub_block]) * scalings[sub_block].x;
      const vec4 scales_and_sums = load_input_vec8(block_offset + SCALES_OFFSET + pair / 2)[pair % 2];
      [[unroll]] for (uint n = 0; n < 2; n++) {
        sums[2 * pair + n] += products[n] * scales_and_sums[n];
        if (!IS_SYMMETRIC) sums[2 * pair + n] += scalings[0].y * scales_and_sums[2 + n];
      }
    }
  }
}
