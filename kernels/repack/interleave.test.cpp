#include "interleave.h"

#include <random>

#include "testing/unit_test.h"
#include "weight_types.h"

TEST(deinterleaving_restores_every_byte) {
  std::mt19937 generator(1);
  for (const ggml_type type : WEIGHT_TYPES) {
    for (const size_t row_count : {32, 64}) {
      const BandShape band = {type, get_block_bytes(type) * (1 + generator() % 6), row_count};
      std::vector<char> plain(band.get_size()), interleaved(plain.size()), restored(plain.size());
      std::ranges::generate(plain, std::ref(generator));
      interleave_band(band, plain.data(), interleaved.data());
      deinterleave_band(band, interleaved.data(), restored.data());
      CHECK(interleaved != plain && restored == plain);
    }
  }
}

TEST(the_same_chunk_of_all_rows_is_contiguous) {
  const BandShape band = {GGML_TYPE_Q4_K, get_block_bytes(GGML_TYPE_Q4_K), 64};
  std::vector<char> plain(band.get_size()), interleaved(plain.size());
  for (size_t offset = 0; offset < plain.size(); offset++) plain[offset] = offset / band.row_bytes;
  interleave_band(band, plain.data(), interleaved.data());
  for (size_t offset = 0; offset < plain.size(); offset++) CHECK(size_t(interleaved[offset]) == offset / 16 % band.row_count);
}
