// Dequantization of ggml's weight types.
//
// A block consists of sub-blocks that share a scale and an offset, so each weight is `quant * scale + offset`.
// Quants are unpacked four at a time, one per byte, because GCN converts any byte of a register to a float in one
// instruction.
//
// The includer defines the accessors for the fields of block_layout.glsl: `get_word(block, chunk, n)`,
// `get_tail_word(block, n)` and `get_block_scale_bits(block)`, where `block` is an index within the step.

const uint SUB_BLOCK_SIZE = TYPE == Q3_K || TYPE == Q6_K ? 16 : 32;
const bool USES_LOOKUP_TABLE = TYPE == IQ4_NL || TYPE == IQ4_XS;
const bool HAS_OFFSET = TYPE != F16 && !USES_LOOKUP_TABLE;

// The 16 values of IQ4. Each is in its own LDS bank, so lookups have no bank conflicts.
#ifndef __cplusplus
shared float lookup_table[USES_LOOKUP_TABLE ? 16 : 1];
#endif

void init_lookup_table() {
  if (!USES_LOOKUP_TABLE) return;
  // -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113
  const uint n = gl_LocalInvocationID.x;
  const uint packed = n < 8 ? (n < 4 ? 0xbfad9881 : 0xf6eaddcf) : (n < 12 ? 0x26190d01 : 0x71594535);
  if (n < 16) lookup_table[n] = bitfieldExtract(int(packed), int(n % 4 * 8), 8);
  barrier();
}

uint broadcast_byte(uint bits) { return bits * byte_ones; }
uint extract_byte(uint packed, uint n) { return packed >> 8 * n & 0xff; }
float get_block_scale(uint block) { return unpackHalf2x16(get_block_scale_bits(block)).x; }

// Shifts `bits` so that bit `from` becomes bit `to`.
uint shift_bit_to(uint bits, uint from, uint to) { return from >= to ? bits >> from - to : bits << to - from; }

// The chunk's low nibbles are quants 0 to 15, and its high nibbles are quants 16 to 31.
uint unpack_nibbles(uint block, uint chunk, uint n) { return get_word(block, chunk, n % 4) >> n / 4 * 4 & broadcast_byte(0x0f); }

// Moves bits 4n to 4n + 3 to bit 4 of the four bytes.
uint spread_high_bits(uint bits, uint n) { return (shift_bit_to(bits, 4 * n, 4) & 0xf0) * 0x204081 & broadcast_byte(0x10); }

// In each byte, takes the `low_mask` bits from `low` and the bits above them from `high`.
uint merge_bit_fields(uint low, uint low_mask, uint high, uint whole_mask) {
  return (low & broadcast_byte(low_mask) | high & ~broadcast_byte(low_mask)) & broadcast_byte(whole_mask);
}

// Quants 4n to 4n + 3 of a sub-block, one per byte.
uint get_packed_quants(uint block, uint sub_block, uint n) {
  // In Q3_K and Q6_K each half of a block is four rows of 32 quants, and a row is two sub-blocks.
  const uint half_block = sub_block / 8, row = sub_block % 8 / 2, half_row = sub_block % 2;
  switch (TYPE) {
    case Q4_0:
    case Q4_1:
    case IQ4_NL:
      return unpack_nibbles(block, 0, n);
    case Q5_0:
      return unpack_nibbles(block, 0, n) | spread_high_bits(get_tail_word(block, 0), n);
    case Q5_1:
      return unpack_nibbles(block, 0, n) | spread_high_bits(get_tail_word(block, 1), n);
    case Q8_0:
      return get_word(block, 0, n);
    case IQ4_XS:
      return unpack_nibbles(block, sub_block, n);
    case Q3_K:
      return merge_bit_fields(get_word(block, 2 + 2 * half_block + half_row, n) >> 2 * row, 0x03,
                              shift_bit_to(get_word(block, half_row, n), sub_block / 2, 2), 0x07);
    case Q4_K:
      // The quants of an odd sub-block stay in the high nibbles, so they are scaled by 16.
      return get_word(block, 1 + sub_block / 2 * 2, n) & broadcast_byte(0x0f << sub_block % 2 * 4);
    case Q5_K:
      return merge_bit_fields(get_word(block, 3 + sub_block / 2 * 2, n) >> sub_block % 2 * 4, 0x0f,
                              shift_bit_to(get_word(block, 1, n), sub_block, 4), 0x1f);
    default:
      return merge_bit_fields(get_word(block, 4 * half_block + row % 2 * 2 + half_row, n) >> row / 2 * 4, 0x0f,
                              shift_bit_to(get_word(block, 8 + 2 * half_block + half_row, n), 2 * row, 4), 0x3f);
  }
}

vec4 unpack_quants(uint block, uint sub_block, uint n) {
  if (TYPE == F16) return vec4(unpackHalf2x16(get_word(block, 0, 2 * n)), unpackHalf2x16(get_word(block, 0, 2 * n + 1)));
  const uint packed = get_packed_quants(block, sub_block, n);
  const uvec4 quants = uvec4(extract_byte(packed, 0), extract_byte(packed, 1), extract_byte(packed, 2), extract_byte(packed, 3));
  return USES_LOOKUP_TABLE ? vec4(lookup_table[quants.x], lookup_table[quants.y], lookup_table[quants.z], lookup_table[quants.w])
                           : vec4(quants);
}

// Q4_K and Q5_K pack eight 6-bit scales and eight 6-bit minimums into 12 bytes.
uvec2 get_low_scales_mins(uint block) { return uvec2(get_word(block, 0, 1), get_word(block, 0, 2)); }

uvec2 get_high_scales_mins(uint block) {
  const uvec2 low_bits = uvec2(get_word(block, 0, 3)) >> uvec2(0, 4) & broadcast_byte(0x0f);
  return low_bits | get_low_scales_mins(block) >> 2 & broadcast_byte(0x30);
}

vec2 get_scale_min(uint block, uint sub_block) {
  const uvec2 packed = sub_block < 4 ? get_low_scales_mins(block) & broadcast_byte(0x3f) : get_high_scales_mins(block);
  return vec2(extract_byte(packed.x, sub_block % 4), extract_byte(packed.y, sub_block % 4));
}

vec2 make_symmetric_scaling(float scale, float zero_point) { return vec2(scale, -zero_point * scale); }

vec2 get_scale_offset(uint block, uint sub_block) {
  switch (TYPE) {
    case F16:
      return vec2(1, 0);
    case Q4_0:
      return make_symmetric_scaling(get_block_scale(block), 8);
    case Q5_0:
      return make_symmetric_scaling(get_block_scale(block), 16);
    case Q8_0:
      return make_symmetric_scaling(get_block_scale(block), 128);
    case Q4_1:
    case Q5_1:
      return unpackHalf2x16(get_tail_word(block, 0));
    case IQ4_NL:
      return vec2(get_block_scale(block), 0);
    case IQ4_XS: {
      const uint six_bits = get_tail_word(block, 1) >> 4 * sub_block & 15 | (get_tail_word(block, 0) >> 16 + 2 * sub_block & 3)
                                                                                << 4;
      return vec2(unpackHalf2x16(get_tail_word(block, 0)).x * (float(six_bits) - 32), 0);
    }
    case Q3_K: {
      const uint packed = merge_bit_fields(get_tail_word(block, sub_block % 8 / 4) >> sub_block / 8 * 4, 0x0f,
                                           shift_bit_to(get_tail_word(block, 2), sub_block / 4 * 2, 4), 0x3f);
      return make_symmetric_scaling(get_block_scale(block) * (float(extract_byte(packed, sub_block % 4)) - 32), 4);
    }
    case Q6_K: {
      const int scale = bitfieldExtract(int(get_word(block, 12, sub_block / 4)), int(sub_block % 4 * 8), 8);
      return make_symmetric_scaling(get_block_scale(block) * scale, 32);
    }
    default: {
      const float nibble_scale = TYPE == Q4_K && sub_block % 2 == 1 ? 1.0 / 16 : 1;
      return unpackHalf2x16(get_word(block, 0, 0)) * vec2(nibble_scale, -1) * get_scale_min(block, sub_block);
    }
  }
}

// Signed quants, for types of up to 6 bits that have no lookup table.
const int QUANT_BITS = TYPE == Q3_K ? 3 : TYPE == Q6_K ? 6 : TYPE == Q5_0 || TYPE == Q5_1 || TYPE == Q5_K ? 5 : 4;
const uint ZERO_POINT = 1 << QUANT_BITS - 1;
// With signed quants, these types have no offset.
const bool IS_SYMMETRIC = TYPE == Q4_0 || TYPE == Q5_0 || TYPE == Q3_K || TYPE == Q6_K;

bool uses_high_nibble(uint sub_block) { return TYPE == Q4_K && sub_block % 2 == 1; }

ivec4 unpack_signed_quants(uint block, uint sub_block, uint n) {
  const int low = uses_high_nibble(sub_block) ? 4 : 0,
            packed = int(get_packed_quants(block, sub_block, n) ^ broadcast_byte(ZERO_POINT << low));
  return ivec4(bitfieldExtract(packed, low, QUANT_BITS), bitfieldExtract(packed, low + 8, QUANT_BITS),
               bitfieldExtract(packed, low + 16, QUANT_BITS), bitfieldExtract(packed, low + 24, QUANT_BITS));
}

vec2 get_signed_scale_offset(uint block, uint sub_block) {
  const vec2 scaling = get_scale_offset(block, sub_block);
  const float scale = scaling.x * (uses_high_nibble(sub_block) ? 16 : 1);
  return vec2(scale, scaling.y + ZERO_POINT * scale);
}
