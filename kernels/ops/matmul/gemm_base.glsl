// The main function of the GEMM shaders: a lane accumulates one row for a tile of columns. The waves of a workgroup
// have different rows and the same columns, so they share lines of the scalar cache.

#include "repack/block_layout.glsl"
#include "repack/block_loader.glsl"

float sums[TILE_COLUMNS];

// Defined by the includer. `dequantize` unpacks the current block from `sub_block` on.
void dequantize(uint sub_block);
void accumulate_row(uint row);

void dequantize_at(uint row, uint first_weight) {
  const uint block_index = first_weight / BLOCK_SIZE, sub_block = first_weight % BLOCK_SIZE / SUB_BLOCK_SIZE;
  [[dont_flatten]] if (is_interleaved(row)) {
    current_block = get_interleaved_block(weights_offset, row, block_index);
    dequantize(sub_block);
  } else {
    current_block = get_plain_block(weights_offset, row, block_index);
    dequantize(sub_block);
  }
}

void main() {
  init_lookup_table();
  const uint row = gl_GlobalInvocationID.x;
  if (subgroupBroadcastFirst(row) >= row_count) return;
  [[unroll]] for (uint column = 0; column < TILE_COLUMNS; column++)
    sums[column] = 0;
  accumulate_row(row);
  [[unroll]] for (uint column = 0; column < TILE_COLUMNS; column++) {
    if (row < row_count && is_valid_column(column)) store_result(row, column, sums[column] + load_addend(row, column));
  }
}
