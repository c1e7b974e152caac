#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

// A sum is NaN or infinite if any of its terms is. Summing takes one instruction per four values, which
// matters for a vocabulary of 262,144.
inline float sum_floats(std::span<const float> values) {
  using Float4 = float __attribute__((vector_size(16), may_alias));
  constexpr size_t LANE_COUNT = 4, ACCUMULATOR_COUNT = 8;
  const float *next = values.data(), *end = next + values.size();
  float sum = 0;
  // SSE can fold only an aligned load into the addition.
  while (next < end && reinterpret_cast<uintptr_t>(next) % sizeof(Float4)) sum += *next++;
  Float4 accumulators[ACCUMULATOR_COUNT] = {};
#pragma GCC unroll 4
  for (size_t iteration_count = (end - next) / (LANE_COUNT * ACCUMULATOR_COUNT); iteration_count > 0; iteration_count--) {
#pragma GCC unroll 8
    for (size_t i = 0; i < ACCUMULATOR_COUNT; i++) accumulators[i] += reinterpret_cast<const Float4*>(next)[i];
    next += LANE_COUNT * ACCUMULATOR_COUNT;
  }
  while (next < end) sum += *next++;
  for (const Float4& accumulator : accumulators) sum += accumulator[0] + accumulator[1] + accumulator[2] + accumulator[3];
  return sum;
}

// Some models mask a token with -inf, which is valid if another logit is finite.
inline bool are_logits_valid(std::span<const float> logits) {
  const float sum = sum_floats(logits);
  if (sum == -INFINITY) return std::ranges::any_of(logits, [](float logit) { return std::isfinite(logit); });
  return std::isfinite(sum);
}

// The self-test turns this off, to report non-finite logits as a mismatch.
inline bool should_check_finiteness = true;
