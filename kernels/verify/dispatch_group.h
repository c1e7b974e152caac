// The unit of verification: a fused or custom dispatch, with the later dispatches that complete its result.
#pragma once

#include <string>

#include "executor.h"

struct DispatchGroup {
  NodeRange nodes;
  // The first has the optimization that is verified.
  std::vector<PlannedDispatch> dispatches;

  Optimization get_optimization() const { return *dispatches.front().optimization; }
};

// Leaves out the dispatches that have no optimization.
std::vector<DispatchGroup> group_dispatches(std::span<const PlannedDispatch> dispatches);

// The nodes whose values are computed in `nodes` and needed after them.
std::vector<const ggml_tensor*> find_outputs(const ggml_cgraph* graph, NodeRange nodes);

// The bytes of the inputs of `nodes` that computing them can overwrite.
std::vector<ByteRange> find_overwritten_inputs(const ggml_cgraph* graph, NodeRange nodes);

// The index of the node in `nodes` that computes `tensor` or what it is a view of.
std::optional<int> find_producer(const ggml_cgraph* graph, NodeRange nodes, const ggml_tensor* tensor);

// Such as "MUL_MAT_ADD at `ffn_out-0` [2560, 1, 1]".
std::string describe_group(const ggml_cgraph* graph, const DispatchGroup& group);
