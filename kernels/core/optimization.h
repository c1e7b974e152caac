// The optimizations that can be turned off for one node of a graph.
#pragma once

#include <cstdint>
#include <vector>

// From the innermost to the outermost. The reference for each is the same nodes without it.
enum class Optimization : uint8_t {
  // A kernel of ours replaces llama.cpp's shader.
  CUSTOM_KERNEL = 1,
  // One dispatch computes several nodes, or skips work because of a neighbouring node.
  FUSION = 2,
  // The sum of squares of an RMS norm comes from the dispatch before it.
  NORM_SPLIT = 4,
};

// An optimization is identified by its kind and the index of its first node.
class DisabledOptimizations {
 public:
  bool contains(int node_index, Optimization optimization) const {
    return size_t(node_index) < masks.size() && masks[node_index] & uint8_t(optimization);
  }

  void insert(int node_index, Optimization optimization) {
    if (size_t(node_index) >= masks.size()) masks.resize(node_index + 1);
    count += !contains(node_index, optimization);
    masks[node_index] |= uint8_t(optimization);
  }

  void erase(int node_index, Optimization optimization) {
    if (!contains(node_index, optimization)) return;
    count--;
    masks[node_index] &= ~uint8_t(optimization);
  }

  size_t size() const { return count; }

 private:
  std::vector<uint8_t> masks;
  size_t count = 0;
};
