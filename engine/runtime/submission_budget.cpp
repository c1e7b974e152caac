#include "submission_budget.h"

#include <algorithm>
#include <bit>

namespace {

// At least 40 ms on a GCN compute unit at 800 MHz.
constexpr uint64_t MULTIPLICATIONS_PER_COMPUTE_UNIT = 2'000'000'000;

uint32_t min_compute_unit_count = 0;

}  // namespace

void update_multiplication_budget(uint32_t compute_unit_count) {
  if (compute_unit_count == 0) return;
  if (min_compute_unit_count == 0 || compute_unit_count < min_compute_unit_count) min_compute_unit_count = compute_unit_count;
}

uint64_t get_multiplication_budget() { return MULTIPLICATIONS_PER_COMPUTE_UNIT * min_compute_unit_count; }

uint32_t fit_ubatch_size(uint64_t budget, uint64_t multiplications_per_token, uint32_t ubatch_size) {
  const uint64_t max_token_count = budget / std::max<uint64_t>(multiplications_per_token, 1);
  if (max_token_count >= ubatch_size) return ubatch_size;
  // A power of two fills the kernels' tiles.
  return std::min(ubatch_size, std::max<uint32_t>(MIN_UBATCH_SIZE, std::bit_floor(max_token_count)));
}
