// Matches the nodes that llama.cpp builds for attention when flash attention is off.
#include "attention.h"
#include "core/graph.h"

namespace {

constexpr uint32_t MAX_TOKENS = 8;

bool has_supported_shape(const Attention& attention, uint32_t wave_size) {
  const auto& [node_count, keys, values, queries, mask, scores, output, scale] = attention;
  const auto is_supported_cache = [&](const ggml_tensor* cache) {
    return cache->type == GGML_TYPE_F16 && has_dense_rows(cache) && has_aligned_strides(cache, VEC4_BYTES) &&
           cache->ne[0] % wave_size == 0;
  };
  return is_supported_cache(keys) && is_supported_cache(values) && keys->ne[2] == values->ne[2] &&
         std::ranges::contains(VALUE_SIZES, values->ne[1]) && is_f32(queries) && has_aligned_strides(queries, VEC8_BYTES) &&
         queries->op == GGML_OP_PERMUTE && mask && is_f32(mask) && mask->ne[2] == 1 && is_f32(scores) &&
         attention.get_token_count() <= MAX_TOKENS;
}

// The kernel reads the cache once for each token, and the separate matmuls once for all.
bool is_faster_than_matmuls(const Attention& attention) {
  return attention.get_token_count() == 1 || attention.get_cell_count() < 2 * MIN_SPLIT_CELLS;
}

}  // namespace

std::optional<Attention> match_attention(const PlanContext& context, int first) {
  const ggml_cgraph* graph = context.graph;
  const int softmax_index = skip_views(graph, first + 1), kqv_index = skip_views(graph, softmax_index + 1);
  const ggml_tensor* scores = get_node_with_op(graph, first, GGML_OP_MUL_MAT);
  const ggml_tensor* softmax = get_node_with_op(graph, softmax_index, GGML_OP_SOFT_MAX);
  const ggml_tensor* kqv = get_node_with_op(graph, kqv_index, GGML_OP_MUL_MAT);
  if (!scores || !softmax || !kqv || softmax->src[0] != scores || kqv->src[1] != softmax) return std::nullopt;
  const bool has_sinks_or_alibi = softmax->src[2] || ggml_get_op_params_f32(softmax, 1) != 0;
  const Attention attention = {.node_count = kqv_index + 3 - first,
                               .keys = scores->src[0],
                               .values = kqv->src[0],
                               .queries = scores->src[1],
                               .mask = softmax->src[1],
                               .scores = scores,
                               .output = match_permute_cont(graph, kqv_index),
                               .scale = ggml_get_op_params_f32(softmax, 0)};
  const bool is_match = attention.output && attention.node_count <= MAX_FUSED_NODES && !has_sinks_or_alibi && !scores->src[2] &&
                        !kqv->src[2] && is_intermediate(graph, first) && is_intermediate(graph, softmax_index) &&
                        has_supported_shape(attention, context.device.arch.wave_size);
  return is_match && (is_faster_than_matmuls(attention) || context.device.force_custom_kernels) ? std::optional(attention)
                                                                                                : std::nullopt;
}
