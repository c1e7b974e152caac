// Converts a band of rows between ggml's layout and the interleaved one of block_layout.glsl.
#pragma once

#include <cstddef>

#include "ggml.h"

struct BandShape {
  ggml_type type;
  size_t row_bytes;
  // One for each lane of a wave.
  size_t row_count;

  size_t get_size() const { return row_count * row_bytes; }
};

void interleave_band(const BandShape& band, const char* plain, char* interleaved);
void deinterleave_band(const BandShape& band, const char* interleaved, char* plain);
