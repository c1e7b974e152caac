// Loads each field of `current_block` where dequantize.glsl uses it, and keeps nothing in registers.

Block current_block;

uint get_word(uint block, uint chunk, uint n) { return load_word(current_block, block, chunk, n); }
uint get_tail_word(uint block, uint n) { return load_tail_word(current_block, block, n); }
uint get_block_scale_bits(uint block) { return load_block_scale(current_block, block); }

#include "dequantize.glsl"
