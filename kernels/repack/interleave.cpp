#include "interleave.h"

#include <cstring>

#include "weight_types.h"

namespace {

struct BandConverter {
  BandShape band;
  const char* from;
  char* to;
  bool interleaves;
  // The byte offset within a row of the next field.
  size_t offset = 0;

  // Copies the next `count` fields of every row.
  template <typename Field>
  void copy_fields(size_t count, Field xor_mask = {}) {
    // Local copies, since the stores could alias the members.
    const size_t row_count = band.row_count;
    const size_t source_stride = interleaves ? band.row_bytes : sizeof(Field),
                 target_stride = interleaves ? sizeof(Field) : band.row_bytes;
    for (const size_t end = offset + count * sizeof(Field); offset < end; offset += sizeof(Field)) {
      const char* source = from + (interleaves ? offset : row_count * offset);
      char* target = to + (interleaves ? row_count * offset : offset);
      for (size_t row = 0; row < row_count; row++) {
        Field field;
        memcpy(&field, source + row * source_stride, sizeof(Field));
        field ^= xor_mask;
        memcpy(target + row * target_stride, &field, sizeof(Field));
      }
    }
  }

  void copy_blocks() {
    using Chunk = uint8_t __attribute__((vector_size(16)));
    const Chunk sign_bias = band.type == GGML_TYPE_Q8_0 ? Chunk{} + 0x80 : Chunk{};
    const size_t block_bytes = get_block_bytes(band.type);
    const size_t chunk_count = block_bytes / 16, tail_word_count = block_bytes % 16 / 4, scale_count = block_bytes % 4 / 2;
    const bool has_chunks_first = band.type == GGML_TYPE_Q3_K || band.type == GGML_TYPE_Q6_K;
    while (offset < band.row_bytes) {
      has_chunks_first ? copy_fields(chunk_count, sign_bias) : copy_fields<uint16_t>(scale_count);
      copy_fields<uint32_t>(tail_word_count);
      has_chunks_first ? copy_fields<uint16_t>(scale_count) : copy_fields(chunk_count, sign_bias);
    }
  }
};

}  // namespace

void interleave_band(const BandShape& band, const char* plain, char* interleaved) {
  BandConverter{band, plain, interleaved, true}.copy_blocks();
}

void deinterleave_band(const BandShape& band, const char* interleaved, char* plain) {
  BandConverter{band, interleaved, plain, false}.copy_blocks();
}
