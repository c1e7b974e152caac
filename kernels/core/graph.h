// Predicates on the nodes of a graph and on their memory.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <string_view>

#include "ggml-impl.h"

inline constexpr size_t VEC4_BYTES = 4 * sizeof(float), VEC8_BYTES = 8 * sizeof(float);

inline bool has_dense_rows(const ggml_tensor* tensor) {
  return tensor->nb[0] == ggml_type_size(tensor->type) && tensor->ne[3] == 1 && ggml_nbytes(tensor) < 1 << 30;
}

inline bool is_f32(const ggml_tensor* tensor) { return tensor->type == GGML_TYPE_F32 && has_dense_rows(tensor); }

inline bool has_aligned_strides(const ggml_tensor* tensor, size_t unit) {
  return tensor->nb[1] % unit == 0 && tensor->nb[2] % unit == 0;
}

inline bool is_output(const ggml_tensor* node) { return node->flags & GGML_TENSOR_FLAG_OUTPUT; }

// Whether exactly one later node reads the result, so that it need not be stored.
inline bool is_intermediate(const ggml_cgraph* graph, int index) {
  return ggml_node_get_use_count(graph, index) == 1 && !is_output(graph->nodes[index]);
}

inline bool is_computed(const ggml_tensor* node) {
  return !ggml_op_is_empty(node->op) && node->flags & GGML_TENSOR_FLAG_COMPUTE && !ggml_is_empty(node);
}

// An RPC worker is not told which buffers hold weights, but it is told the names. The copy of a CPU-resident weight
// that is made for one batch has a longer name.
inline bool is_model_weight(const ggml_tensor* tensor) { return std::string_view(tensor->name).ends_with(".weight"); }

inline const ggml_tensor* get_node_with_op(const ggml_cgraph* graph, int index, ggml_op op) {
  if (index >= graph->n_nodes || graph->nodes[index]->op != op) return nullptr;
  const ggml_tensor* node = graph->nodes[index];
  return ggml_op_is_empty(op) || is_computed(node) ? node : nullptr;
}

// Views can be anywhere among the nodes, and compute nothing.
inline int skip_views(const ggml_cgraph* graph, int index) {
  while (index < graph->n_nodes && ggml_op_is_empty(graph->nodes[index]->op)) index++;
  return index;
}

// The CONT of a PERMUTE(0, 2, 1, 3), which makes the heads of each token contiguous, if nothing else reads node `index`.
inline const ggml_tensor* match_permute_cont(const ggml_cgraph* graph, int index) {
  const ggml_tensor *view = get_node_with_op(graph, index + 1, GGML_OP_PERMUTE),
                    *copy = get_node_with_op(graph, index + 2, GGML_OP_CONT);
  const bool is_match = view && copy && view->src[0] == graph->nodes[index] && copy->src[0] == view &&
                        is_intermediate(graph, index) && is_intermediate(graph, index + 1) && is_f32(copy) &&
                        ggml_is_contiguous(copy) && std::ranges::equal(std::array{0, 2, 1, 3}, std::span(view->op_params, 4));
  return is_match ? copy : nullptr;
}

inline uintptr_t get_address(const ggml_tensor* tensor) { return reinterpret_cast<uintptr_t>(tensor->data); }

// A null tensor overlaps nothing.
inline bool overlaps_any(const ggml_tensor* tensor, std::initializer_list<const ggml_tensor*> others) {
  return tensor && std::ranges::any_of(others, [&](const ggml_tensor* other) {
           return other && other->buffer == tensor->buffer && get_address(tensor) < get_address(other) + ggml_nbytes(other) &&
                  get_address(other) < get_address(tensor) + ggml_nbytes(tensor);
         });
}

inline bool are_word_aligned(std::initializer_list<const ggml_tensor*> tensors) {
  return std::ranges::all_of(tensors, [](const ggml_tensor* tensor) { return !tensor || get_address(tensor) % 4 == 0; });
}
