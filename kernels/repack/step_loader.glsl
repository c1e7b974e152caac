// Loads one step of a lane's row into registers: whole blocks, or half of a 256-weight block.
//
// A second half is stored in the registers of the first, so that dequantize.glsl indexes registers with constants.
// Fewer registers raise the occupancy.

const bool IS_HALF_BLOCK_STEP = STEP_SIZE < BLOCK_SIZE;
const uint BLOCKS_PER_STEP = IS_HALF_BLOCK_STEP ? 1 : STEP_SIZE / BLOCK_SIZE;

// The compiler eliminates unused elements and their loads.
const uint MAX_WORDS = 52, MAX_BLOCKS = 4;
uint words[MAX_WORDS], tail_words[3 * MAX_BLOCKS], block_scales[MAX_BLOCKS];

uint get_word(uint block, uint chunk, uint n) { return words[4 * (block * CHUNK_COUNT + chunk) + n]; }
uint get_tail_word(uint block, uint n) { return tail_words[3 * block + n]; }
uint get_block_scale_bits(uint block) { return block_scales[block]; }

#include "dequantize.glsl"

// The distance in chunks from a field of the first half to the same field of the second. Shared fields give 0.
uint get_half_block_stride(uint chunk) {
  if (TYPE == Q6_K) return chunk < 8 ? 4 : chunk < 12 ? 2 : 0;
  return chunk + 8 >= CHUNK_COUNT ? 4 : 0;
}

void load_blocks(Block first, uint second_half) {
  [[unroll]] for (uint block = 0; block < BLOCKS_PER_STEP; block++) {
    [[unroll]] for (uint n = 0; n < TAIL_WORD_COUNT; n++)
      tail_words[3 * block + n] = load_tail_word(first, block, n);
    block_scales[block] = load_block_scale(first, block);
    [[unroll]] for (uint n = 0; n < 4 * CHUNK_COUNT; n++) {
      words[4 * CHUNK_COUNT * block + n] = load_word(first, block, second_half * get_half_block_stride(n / 4), n);
    }
  }
  if (TYPE == Q6_K) {
    // This half's scales replace those of the first half.
    [[unroll]] for (uint n = 0; n < 2; n++)
      words[4 * 12 + n] = load_word(first, 0, 12, 2 * second_half + n);
  }
}

// Moves the second half's scales and high bits to the positions of the first half's.
void shift_second_half_down(uint second_half) {
  if (TYPE == IQ4_XS) {
    tail_words[0] = tail_words[0] & 0xffff | tail_words[0] >> 8 * second_half & 0xff0000;
    tail_words[1] >>= 16 * second_half;
  } else [[dont_flatten]] if (second_half != 0) {
    const uvec2 scales = get_high_scales_mins(0);
    words[1] = scales.x;
    words[2] = scales.y;
    // Q5_K's high bits.
    [[unroll]] for (uint n = 4; n < 4 * (CHUNK_COUNT - 8); n++)
      words[n] >>= 4;
  }
}

void load_step(bool is_interleaved, uint matrix, uint row, uint step) {
  const uint block_index = IS_HALF_BLOCK_STEP ? step / 2 : step * BLOCKS_PER_STEP,
             second_half = IS_HALF_BLOCK_STEP ? step % 2 : 0;
  [[dont_flatten]] if (is_interleaved) {
    load_blocks(get_interleaved_block(matrix, row, block_index), second_half);
  } else {
    Block plain = get_plain_block(matrix, row, block_index);
    // The matcher guarantees that such a step is word-aligned.
    if (BLOCKS_PER_STEP * BLOCK_BYTES % 4 == 0) plain.misalignment = 0;
    load_blocks(plain, second_half);
  }
  if (IS_HALF_BLOCK_STEP && TYPE != Q6_K) shift_second_half_down(second_half);
}
