#pragma once

#include <cstdint>

// The kernel kills a submission that exceeds its timeout. llama.cpp ends submissions between operations,
// but on a small GPU one operation can exceed it, above all attention over a long context.

// Call for each GPU in use. `compute_unit_count` is 0 for one that is not AMD's.
void update_multiplication_budget(uint32_t compute_unit_count);

// The maximum number of multiplications in one operation on the smallest AMD GPU in use. 0 if there is none.
uint64_t get_multiplication_budget();

// The most tokens in a ubatch that stay within `budget`, at most `ubatch_size`.
uint32_t fit_ubatch_size(uint64_t budget, uint64_t multiplications_per_token, uint32_t ubatch_size);

// A smaller ubatch is no faster: its time is spent reading the weights and the KV cache.
constexpr uint32_t MIN_UBATCH_SIZE = 8;
