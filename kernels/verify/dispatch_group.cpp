#include "dispatch_group.h"

#include <format>

#include "core/graph.h"

namespace {

std::span<ggml_tensor* const> get_nodes(const ggml_cgraph* graph, NodeRange nodes) {
  return {graph->nodes + nodes.begin, graph->nodes + nodes.end};
}

}  // namespace

std::vector<DispatchGroup> group_dispatches(std::span<const PlannedDispatch> dispatches) {
  std::vector<DispatchGroup> groups;
  for (const PlannedDispatch& dispatch : dispatches) {
    if (groups.empty() || !groups.back().nodes.contains(dispatch.nodes.begin)) {
      if (!dispatch.optimization) continue;
      groups.push_back({dispatch.nodes, {}});
    }
    DispatchGroup& group = groups.back();
    group.nodes.end = std::max({group.nodes.end, dispatch.nodes.end, dispatch.dependent_end});
    group.dispatches.push_back(dispatch);
  }
  return groups;
}

std::optional<int> find_producer(const ggml_cgraph* graph, NodeRange nodes, const ggml_tensor* tensor) {
  while (ggml_op_is_empty(tensor->op) && tensor->src[0]) tensor = tensor->src[0];
  const auto candidates = get_nodes(graph, nodes);
  const auto found = std::ranges::find(candidates, tensor);
  if (found == candidates.end() || !is_computed(tensor)) return std::nullopt;
  return nodes.begin + (found - candidates.begin());
}

std::vector<const ggml_tensor*> find_outputs(const ggml_cgraph* graph, NodeRange nodes) {
  std::vector<const ggml_tensor*> outputs;
  for (int index = nodes.begin; index < nodes.end; index++) {
    const ggml_tensor* node = graph->nodes[index];
    const std::optional<int> producer = find_producer(graph, nodes, node);
    if (!producer || ggml_is_empty(node)) continue;
    int internal_use_count = 0;
    for (const ggml_tensor* consumer : get_nodes(graph, nodes)) internal_use_count += std::ranges::count(consumer->src, node);
    // A node with no consumer is a result of the graph, or a write to a cache.
    if (!is_output(node) && internal_use_count > 0 && internal_use_count >= ggml_node_get_use_count(graph, index)) continue;
    // Outputs are read by rows, which a transposed view does not have.
    const bool has_rows = node->nb[0] == ggml_type_size(node->type) && graph->nodes[*producer]->op != GGML_OP_SET_ROWS;
    outputs.push_back(has_rows ? node : graph->nodes[*producer]);
  }
  return outputs;
}

std::vector<ByteRange> find_overwritten_inputs(const ggml_cgraph* graph, NodeRange nodes) {
  std::vector<ByteRange> ranges;
  std::vector<const ggml_tensor*> inputs;
  for (const ggml_tensor* node : get_nodes(graph, nodes)) {
    for (const ggml_tensor* source : node->src) {
      if (source && !find_producer(graph, nodes, source) && !std::ranges::contains(inputs, source)) inputs.push_back(source);
    }
  }
  for (const ggml_tensor* input : inputs) {
    uintptr_t begin = UINTPTR_MAX, end = 0;
    for (const ggml_tensor* node : get_nodes(graph, nodes)) {
      // SET_ROWS spans a whole cache, and repeating it writes the same rows.
      if (!is_computed(node) || node->op == GGML_OP_SET_ROWS || !overlaps_any(node, {input})) continue;
      begin = std::min(begin, std::max(get_address(node), get_address(input)));
      end = std::max(end, std::min(get_address(node) + ggml_nbytes(node), get_address(input) + ggml_nbytes(input)));
    }
    if (begin < end) ranges.push_back({input, begin - get_address(input), end - begin});
  }
  return ranges;
}

std::string describe_group(const ggml_cgraph* graph, const DispatchGroup& group) {
  const ggml_tensor* node = graph->nodes[group.nodes.begin];
  std::string name = node->name;
  // The description is stored as one line, and an RPC client chooses the names.
  std::ranges::replace_if(name, [](unsigned char letter) { return letter < ' '; }, ' ');
  return std::format("{} at `{}` [{}, {}, {}]", group.dispatches.front().name, name, node->ne[0], node->ne[1], node->ne[2]);
}
