#pragma once

#include <cstdint>

// Stable between runs and machines, since signatures are stored.
class Hash {
 public:
  void add(uint64_t word) {
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    state ^= state >> 32;
  }

  void add_all(const auto& words) {
    for (const auto word : words) add(word);
  }

  uint64_t get_value() const { return state; }

 private:
  uint64_t state = 1;
};
