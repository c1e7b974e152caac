// A matrix times a tile of F32 columns: prompt processing.
//
// As in gemv.comp, a lane owns a row and the inputs come from scalar loads, so nearly every vector instruction is a
// multiply-add and LDS is not used.
#version 460
#extension GL_KHR_shader_subgroup_vote : require

#include "matmul_base.glsl"
#include "gemm_base.glsl"

const uint MINUS_INFINITY = 0xff800000;

// Whether the 64 addends from `first` on equal `bits` in every column. Two lanes test each column.
bool is_tile_constant(uint bits, uint first) {
  const uint start =
      get_column_offset(addend_strides, gl_SubgroupInvocationID / 2) + first + gl_SubgroupInvocationID % 2 * WAVE_SIZE / 2;
  uint differences = 0;
  [[unroll]] for (uint n = 0; n < WAVE_SIZE / 2; n++)
    differences |= floatBitsToUint(addends[start + n]) ^ bits;
  return subgroupAll(differences == 0);
}

uint get_effective_row_length() {
  if (skip_mode == SKIP_MASKED_ROWS)
    return is_tile_constant(MINUS_INFINITY, subgroupBroadcastFirst(gl_GlobalInvocationID.x)) ? 0 : row_length;
  uint end = row_length;
  [[dont_unroll]] while (skip_mode == SKIP_TRAILING_ZEROS && end > 0 && is_tile_constant(0, end - WAVE_SIZE))
    end -= WAVE_SIZE;
  return end;
}

vec4 values[8];

void dequantize(uint sub_block) {
  const vec2 scaling = get_scale_offset(0, sub_block);
  [[unroll]] for (uint n = 0; n < SUB_BLOCK_SIZE / 4; n++)
    values[n] = unpack_quants(0, sub_block, n) * scaling.x + scaling.y;
}

void accumulate_row(uint row) {
  const uint end = TYPE == F16 ? get_effective_row_length() : row_length;
  const uint first_column = get_column_offset(input_strides, 0), last_column = get_column_offset(input_strides, TILE_COLUMNS - 1);
  [[dont_unroll]] for (uint first = 0; first < end; first += SUB_BLOCK_SIZE) {
    dequantize_at(row, first);
    // Offsets are computed incrementally, since 32 of them do not fit in scalar registers.
    uint input_index = first_column + first / 8;
    [[unroll]] for (uint column = 0; column < TILE_COLUMNS; column++) {
      [[unroll]] for (uint n = 0; n < SUB_BLOCK_SIZE / 8; n++)
        sums[column] = accumulate_dot(sums[column], values[2 * n], values[2 * n + 1], input_index + n);
      input_index = min(input_index + input_strides.column, last_column + first / 8);
    }
  }
}
