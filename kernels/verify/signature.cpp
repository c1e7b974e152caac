#include "signature.h"

#include <bit>

#include "core/graph.h"

namespace {

enum class Aliasing { NONE, EXACT, PARTIAL };

Aliasing get_aliasing(const ggml_tensor* output, const ggml_tensor* input) {
  if (!overlaps_any(output, {input})) return Aliasing::NONE;
  return output->data == input->data && ggml_nbytes(output) == ggml_nbytes(input) ? Aliasing::EXACT : Aliasing::PARTIAL;
}

bool is_leaf(const ggml_tensor* tensor) { return tensor->op == GGML_OP_NONE; }

}  // namespace

int64_t get_size_class(int64_t extent) {
  constexpr int64_t MAX_EXACT_EXTENT = 8, TILE_SIZE = 32;
  return extent <= MAX_EXACT_EXTENT ? extent : std::bit_ceil(uint64_t(extent)) - (extent % TILE_SIZE != 0);
}

SignatureCalculator::SignatureCalculator(const ggml_cgraph* graph, uint64_t device_hash)
    : graph(graph), device_hash(device_hash) {
  // An extent that this misses is compared exactly, which only costs more verifications.
  for (const ggml_tensor* node : std::span(graph->nodes, graph->n_nodes)) {
    if (node->op == GGML_OP_MUL_MAT && is_leaf(node->src[0])) dynamic_extents.insert(node->ne[1]);
    if (node->op == GGML_OP_SOFT_MAX || node->op == GGML_OP_SSM_CONV) dynamic_extents.insert(node->src[0]->ne[0]);
    for (const ggml_tensor* source : node->src) {
      const bool is_index = source && (source->type == GGML_TYPE_I32 || source->type == GGML_TYPE_I64);
      if (is_index && is_leaf(source)) dynamic_extents.insert(source->ne[0]);
    }
  }
}

void SignatureCalculator::add_tensor(Hash& hash, const ggml_tensor* tensor) const {
  // The strides of a cache depend on the settings, and those of an activation on the dynamic extents.
  const bool has_fixed_strides = is_leaf(tensor->view_src ? tensor->view_src : tensor);
  hash.add(tensor->type);
  hash.add(get_address(tensor) % VEC4_BYTES);
  size_t dense_stride = ggml_type_size(tensor->type);
  for (int dimension = 0; dimension < GGML_MAX_DIMS; dimension++) {
    const int64_t extent = tensor->ne[dimension];
    const size_t stride = tensor->nb[dimension];
    hash.add(dynamic_extents.contains(extent) && !is_model_weight(tensor) ? get_size_class(extent) : extent);
    if (extent > 1 && stride != dense_stride) {
      hash.add_all(std::array<size_t, 3>{has_fixed_strides ? stride : 0, stride < dense_stride, stride % VEC8_BYTES == 0});
    }
    dense_stride = dimension == 0 ? ggml_row_size(tensor->type, extent) : dense_stride * extent;
  }
}

uint64_t SignatureCalculator::compute_signature(const DispatchGroup& group) const {
  Hash hash;
  hash.add(device_hash);
  std::vector<const ggml_tensor*> written;
  for (const PlannedDispatch& dispatch : group.dispatches) {
    hash.add_all(std::string_view(dispatch.name));
    hash.add(dispatch.variant_hash);
    for (int index = dispatch.nodes.begin; index < dispatch.nodes.end; index++) {
      if (dispatch.write_mask >> (index - dispatch.nodes.begin) & 1) written.push_back(graph->nodes[index]);
    }
  }
  for (int index = group.nodes.begin; index < group.nodes.end; index++) {
    const ggml_tensor* node = graph->nodes[index];
    if (!is_computed(node)) continue;
    hash.add(node->op);
    hash.add_all(node->op_params);
    add_tensor(hash, node);
    for (const ggml_tensor* source : node->src) {
      if (!source) continue;
      add_tensor(hash, source);
      if (const std::optional<int> producer = find_producer(graph, group.nodes, source)) {
        hash.add(*producer - group.nodes.begin);
      } else {
        for (const ggml_tensor* output : written) hash.add(~uint64_t(get_aliasing(output, source)));
      }
    }
  }
  return hash.get_value();
}
