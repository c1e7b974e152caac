// The addresses of the fields of a quantized block.
//
// A block consists of 16-byte chunks, up to three tail words, and optionally a 2-byte scale. In ggml's layout the
// blocks of a row are consecutive, so a wave's load touches 64 cache lines. A matrix is therefore interleaved when
// it is uploaded (interleave.h): within a band of 64 rows, each field of a block is stored for all 64 rows in turn.
// Other matrices, and the rows after the last whole band, keep ggml's plain layout.
//
// The includer declares the bindings, constants and push constants of matmul_base.glsl. dequantize.test.cpp also
// compiles this directory's GLSL as C++.

const uint F16 = 1, Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8;
const uint Q3_K = 11, Q4_K = 12, Q5_K = 13, Q6_K = 14, IQ4_NL = 20, IQ4_XS = 23;

const uint CHUNK_COUNT = BLOCK_BYTES / 16, TAIL_WORD_COUNT = BLOCK_BYTES % 16 / 4, SCALE_BYTES = BLOCK_BYTES % 4;
// Byte offsets within a block. Q3_K and Q6_K store chunks, tail words and scale in that order, the other types in reverse.
const bool HAS_CHUNKS_FIRST = TYPE == Q3_K || TYPE == Q6_K;
const uint CHUNKS_OFFSET = HAS_CHUNKS_FIRST ? 0 : BLOCK_BYTES % 16;
const uint TAIL_WORDS_OFFSET = HAS_CHUNKS_FIRST ? 16 * CHUNK_COUNT : SCALE_BYTES;
const uint SCALE_OFFSET = HAS_CHUNKS_FIRST ? BLOCK_BYTES - 2 : 0;

// Only an unsigned byte converts to a float in one instruction. Interleaving has already flipped these sign bits.
const uint SIGN_BIAS = TYPE == Q8_0 ? 0x80 : 0;

// A block of this lane's row. Callers make the first two fields constant where they can, which makes load offsets constant.
struct Block {
  bool is_interleaved;
  // The block's byte offset within its first word: 0 or 2.
  uint misalignment;
  // The word index of the block, or of the band's interleaved blocks.
  uint first_word;
};

bool is_interleaved(uint row) { return subgroupBroadcastFirst(row) < interleaved_row_count; }

// `matrix` is the byte offset of the first matrix in the binding.
Block get_interleaved_block(uint matrix, uint row, uint block_index) {
  return Block(true, 0,
               matrix / 4 + WAVE_SIZE / 4 * (subgroupBroadcastFirst(row) / WAVE_SIZE * row_bytes + block_index * BLOCK_BYTES));
}

// `row` is clamped to the last row.
Block get_plain_block(uint matrix, uint row, uint block_index) {
  const uint start = matrix + gl_WorkGroupID.y * matrix_bytes + min(row, row_count - 1) * row_bytes + block_index * BLOCK_BYTES;
  return Block(false, SCALE_BYTES != 0 ? start % 4 : 0, start / 4);
}

// Word `n` after `byte_offset` in a block.
uint load_plain_word(Block block, uint byte_offset, uint n) {
  const uint index = block.first_word + (block.misalignment + byte_offset) / 4 + n;
  const uint word = weights[index], next = weights[index + 1];
  return (block.misalignment + byte_offset) % 4 != 0 ? word >> 16 | next << 16 : word;
}

#define ROW_IN_BAND (gl_LocalInvocationID.x % WAVE_SIZE)

// `block_delta` selects a later block of the same row. `n` may reach into a later chunk.
uint load_word(Block block, uint block_delta, uint chunk, uint n) {
  const uint byte_offset = block_delta * BLOCK_BYTES + CHUNKS_OFFSET;
  if (!block.is_interleaved) return load_plain_word(block, byte_offset, 4 * chunk + n) ^ SIGN_BIAS * byte_ones;
  return weights[block.first_word + 4 * (chunk * WAVE_SIZE + ROW_IN_BAND) + (WAVE_SIZE / 4 * (byte_offset + n / 4 * 16) + n % 4)];
}

uint load_tail_word(Block block, uint block_delta, uint n) {
  const uint byte_offset = block_delta * BLOCK_BYTES + TAIL_WORDS_OFFSET;
  if (!block.is_interleaved) return load_plain_word(block, byte_offset, n);
  return weights[block.first_word + ROW_IN_BAND + WAVE_SIZE / 4 * (byte_offset + 4 * n)];
}

uint load_block_scale(Block block, uint block_delta) {
  const uint byte_offset = block_delta * BLOCK_BYTES + SCALE_OFFSET;
  const uint half_index =
      block.is_interleaved ? ROW_IN_BAND + WAVE_SIZE / 2 * byte_offset : (block.misalignment + byte_offset) / 2;
  return uint(weight_halves[2 * block.first_word + half_index]);
}
