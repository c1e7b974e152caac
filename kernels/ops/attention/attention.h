// K*Q, SOFT_MAX, the MUL_MAT with V, PERMUTE and CONT, as attention.comp computes them.
#pragma once

#include "core/operator.h"

inline constexpr uint32_t VALUE_SIZES[] = {64, 128, 256};
// A split's result is stored in the memory of its scores, so a split must have more cells than a value has elements.
inline constexpr uint32_t MIN_SPLIT_CELLS = 512;

struct Attention {
  int node_count;
  const ggml_tensor *keys, *values, *queries, *mask, *scores, *output;
  float scale;

  uint32_t get_cell_count() const { return keys->ne[1]; }
  uint32_t get_token_count() const { return queries->ne[1]; }
  uint32_t get_head_count() const { return queries->ne[2]; }
  uint32_t get_gqa_ratio() const { return get_head_count() / keys->ne[2]; }
};

// None if the kernel cannot compute the nodes from `first` on, or if the separate matmuls are faster. It does not
// read the tensors' addresses.
std::optional<Attention> match_attention(const PlanContext& context, int first);

std::set<Variant> list_attention_variants(const DeviceInfo& device);
std::unique_ptr<OperatorPlanner> create_attention_planner(const PlanContext& context);
void build_attention_test_graphs(const SelfTestConfig& config, KernelSource source, const TestGraphConsumer& consume);
TestGraph build_attention_shape_graph(std::span<const std::string> arguments);
