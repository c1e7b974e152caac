// What the verifier needs of a back end. Nothing in this directory depends on Vulkan.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ggml.h"
#include "core/optimization.h"

// The nodes [begin, end) of a graph.
struct NodeRange {
  int begin, end;
  bool contains(int node_index) const { return begin <= node_index && node_index < end; }
};

// Matchers see no node from `lookahead_end` on, so that no fusion can reach past it.
struct GraphPass {
  NodeRange nodes;
  int lookahead_end;
  const DisabledOptimizations& disabled;
};

struct PlannedDispatch {
  NodeRange nodes;
  // The nodes up to this index must run before its results have the values that the graph defines.
  int dependent_end;
  // The outermost one that it uses.
  std::optional<Optimization> optimization;
  const char* name;
  // Bit n is set if it writes the memory of node `nodes.begin + n`.
  uint32_t write_mask;
  // Identifies the pipelines of a custom kernel, and the layout of its weights.
  uint64_t variant_hash = 0;
  bool quantizes_activations = false;
};

// `offset` counts from the tensor's first byte.
struct ByteRange {
  const ggml_tensor* tensor;
  size_t offset, size;
};

inline size_t get_total_size(std::span<const ByteRange> ranges) {
  size_t size = 0;
  for (const ByteRange& range : ranges) size += range.size;
  return size;
}

class GraphExecutor {
 public:
  virtual ~GraphExecutor() = default;

  // The dispatches that `execute` would record, in order.
  virtual std::vector<PlannedDispatch> plan(const GraphPass& pass) = 0;
  virtual void execute(const GraphPass& pass) = 0;

  // Both wait for all earlier work. The bytes of the ranges are concatenated.
  virtual std::vector<char> read(std::span<const ByteRange> ranges) = 0;
  virtual void write(std::span<const ByteRange> ranges, std::span<const char> bytes) = 0;

  // The number of rows that are interleaved together.
  virtual int64_t get_band_size() const = 0;
  // One band of a matrix's rows in ggml's layout, whatever its layout on the device. The last band may be short.
  virtual std::vector<char> read_band(const ggml_tensor* weights, size_t matrix_offset, int64_t band_index) = 0;
};
