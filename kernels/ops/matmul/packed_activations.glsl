// The output of quantize_activations.comp. Each block of 32 activations has one scale, and two columns share a word,
// so that one multiply-add serves both.
//
// For gemm_packed_i16.comp a word is `first + second * 65536`, with integers of 8 to 11 bits. For
// gemm_packed_f16.comp it is two F16 values in [-1, 1].

const uint PAIR_COUNT = TILE_COLUMNS / 2;

// In units of 8 words. A packed block has 32 words for each pair of columns, followed by four floats for each pair:
// two scales, and two sums of activations.
const uint SCALES_OFFSET = PAIR_COUNT * ACTIVATION_BLOCK_SIZE / 8, PACKED_BLOCK_STRIDE = SCALES_OFFSET + PAIR_COUNT / 2;

uint get_packed_block_offset(uint block_index) {
  const uint tile = gl_WorkGroupID.y * gl_NumWorkGroups.z + gl_WorkGroupID.z;
  return (tile * (row_length / ACTIVATION_BLOCK_SIZE) + block_index) * PACKED_BLOCK_STRIDE;
}
