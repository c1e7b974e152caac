#include "operation_splitter.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <span>

#include "ggml-backend-impl.h"
#include "ggml-cpp.h"
#include "ggml-impl.h"
#include "ggml-vulkan.h"
#include "node_slice.h"
#include "submission_budget.h"

namespace {

std::atomic<decltype(ggml_backend_i::graph_compute)> compute_unsplit_graph = nullptr;
// The ids of graphs with nothing to split, so that a replayed graph is not scanned for each token.
std::array<std::atomic<uint64_t>, 64> unsplit_graph_ids;

// The back end ends a submission with each graph.
ggml_status compute_slices(ggml_backend_t backend, std::deque<NodeSlice>& slices) {
  const ggml_context_ptr context(ggml_init({ggml_graph_overhead_custom(1, false), nullptr, true}));
  ggml_cgraph* graph = ggml_new_graph_custom(context.get(), 1, false);
  ggml_status status = GGML_STATUS_SUCCESS;
  for (NodeSlice& slice : slices) {
    ggml_graph_clear(graph);
    ggml_graph_add_node(graph, &slice.node);
    if (status == GGML_STATUS_SUCCESS) status = compute_unsplit_graph.load()(backend, graph);
  }
  // Until then the back end keeps pointers to the slices, to place its barriers.
  ggml_backend_synchronize(backend);
  return status;
}

ggml_status compute_node_range(ggml_backend_t backend, ggml_cgraph* graph, int first, int end) {
  if (first == end) return GGML_STATUS_SUCCESS;
  ggml_cgraph range = ggml_graph_view(graph, first, end);
  return compute_unsplit_graph.load()(backend, &range);
}

ggml_status compute_split_graph(ggml_backend_t backend, ggml_cgraph* graph) {
  const uint64_t budget = get_multiplication_budget();
  std::atomic<uint64_t>& cached_id = unsplit_graph_ids[graph->uid % unsplit_graph_ids.size()];
  if (budget == 0 || (graph->uid != 0 && cached_id == graph->uid)) return compute_unsplit_graph.load()(backend, graph);

  const auto is_supported = [&](const NodeSlice& slice) { return ggml_backend_supports_op(backend, &slice.node); };
  int computed_count = 0;
  for (int index = 0; index < graph->n_nodes; index++) {
    if (!needs_slicing(*graph->nodes[index], budget)) continue;
    std::deque<NodeSlice> slices = slice_node(*graph->nodes[index], budget);
    if (!std::ranges::all_of(slices, is_supported)) continue;
    if (const ggml_status status = compute_node_range(backend, graph, computed_count, index)) return status;
    if (const ggml_status status = compute_slices(backend, slices)) return status;
    computed_count = index + 1;
  }
  if (computed_count > 0) return compute_node_range(backend, graph, computed_count, graph->n_nodes);
  cached_id = graph->uid;
  return compute_unsplit_graph.load()(backend, graph);
}

}  // namespace

void install_operation_splitter(ggml_backend_t backend) {
  if (!ggml_backend_is_vk(backend) || backend->iface.graph_compute == compute_split_graph) return;
  // Every Vulkan back end has the same function.
  compute_unsplit_graph = backend->iface.graph_compute;
  backend->iface.graph_compute = compute_split_graph;
}

extern "C" decltype(ggml_backend_sched_new) __real_ggml_backend_sched_new;

// Models and encoders both compute through a scheduler.
extern "C" ggml_backend_sched_t __wrap_ggml_backend_sched_new(ggml_backend_t* backends, ggml_backend_buffer_type_t* buffer_types,
                                                              int backend_count, size_t graph_size, bool parallel,
                                                              bool op_offload) {
  std::ranges::for_each(std::span(backends, backend_count), install_operation_splitter);
  return __real_ggml_backend_sched_new(backends, buffer_types, backend_count, graph_size, parallel, op_offload);
}
