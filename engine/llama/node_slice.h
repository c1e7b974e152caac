#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "ggml.h"

// A copy of a node that covers a range of its tokens, with copies of the sources that depend on that range.
struct NodeSlice {
  explicit NodeSlice(const ggml_tensor& original) : node(original) {}
  NodeSlice(const NodeSlice&) = delete;
  NodeSlice& operator=(const NodeSlice&) = delete;

  void narrow_source(int index, int axis, int64_t first, int64_t count);

  // Selects one of the `batch_count` batches along `axis`, in a source that may be broadcast over them.
  void select_source_batch(int index, int axis, int64_t batch, int64_t batch_count);

  ggml_tensor node;
  std::array<ggml_tensor, 4> sources = {};
};

// `budget` is a number of multiplications.
bool needs_slicing(const ggml_tensor& node, uint64_t budget);

// For a node that needs slicing. Together the slices write each element of its output once.
std::deque<NodeSlice> slice_node(const ggml_tensor& node, uint64_t budget);
