// The self-test's cases for attention.
#include <cmath>
#include <stdexcept>

#include "attention.h"

namespace {

constexpr int TOKEN_COUNTS[] = {1, 2, 4, 8, 16, 33};
// From 1024 cells on, llama.cpp uses larger blocks and the custom kernel uses split-K.
constexpr int CELL_COUNTS[] = {256, 1024};
// From here on the custom GEMM computes attention, and skips what the mask hides.
constexpr int MIN_MASKED_TOKEN_COUNT = 33;

struct KvCache {
  ggml_tensor *keys, *values;
};

KvCache add_cache(TestGraph& graph, const AttentionShape& shape, int cell_count, int kv_head_count,
                  const SelfTestConfig& config) {
  const auto add_tensor = [&](ggml_type type, int64_t row_length, int64_t row_count) {
    return graph.fill_noise(ggml_new_tensor_3d(graph.get_context(), type, row_length, row_count, kv_head_count), 1);
  };
  // Without flash attention, V is transposed.
  return {add_tensor(config.key_type, shape.key_size, cell_count),
          config.uses_flash_attention ? add_tensor(config.value_type, shape.value_size, cell_count)
                                      : add_tensor(config.value_type, cell_count, shape.value_size)};
}

// The nodes that llama.cpp builds.
ggml_tensor* add_attention(TestGraph& graph, const KvCache& cache, int gqa_ratio, int token_count, bool is_flash) {
  ggml_context* context = graph.get_context();
  const int64_t key_size = cache.keys->ne[0], cell_count = cache.keys->ne[1];
  const float scale = 1 / std::sqrt(key_size);
  // A large amplitude lets a few cells dominate the result, so that a wrong score is visible.
  ggml_tensor* queries =
      graph.fill_noise(ggml_new_tensor_3d(context, GGML_TYPE_F32, key_size, gqa_ratio * cache.keys->ne[2], token_count), 6);
  queries = ggml_permute(context, queries, 0, 2, 1, 3);
  ggml_tensor* mask = ggml_new_tensor_2d(context, is_flash ? GGML_TYPE_F16 : GGML_TYPE_F32, cell_count, token_count);
  !is_flash&& token_count >= MIN_MASKED_TOKEN_COUNT ? graph.fill_causal_mask(mask, 2) : graph.fill_noise(mask, 2);
  if (is_flash) {
    ggml_tensor* result = ggml_flash_attn_ext(context, queries, cache.keys, cache.values, mask, scale, 0, 0);
    ggml_prec_set_acc(result, GGML_PREC_F32);
    return result;
  }
  ggml_tensor* scores = ggml_mul_mat(context, cache.keys, queries);
  ggml_prec_set_acc(scores, GGML_PREC_BF16);
  ggml_tensor* result = ggml_mul_mat(context, cache.values, ggml_soft_max_ext(context, scores, mask, scale, 0));
  return ggml_cont(context, ggml_permute(context, result, 0, 2, 1, 3));
}

TestGraph build_graph(const std::string& prefix, const AttentionShape& shape, int cell_count, const SelfTestConfig& config) {
  TestGraph graph;
  const KvCache cache = add_cache(graph, shape, cell_count, 1, config);
  const std::string name = prefix + (config.uses_flash_attention ? "flash attention" : "attention") + " with heads of " +
                           std::to_string(shape.key_size) + " over " + std::to_string(cell_count) + " cells";
  for (const int token_count : select_token_counts(TOKEN_COUNTS, config)) {
    graph.add_case(name + format_token_count(token_count),
                   add_attention(graph, cache, shape.gqa_ratio, token_count, config.uses_flash_attention), token_count);
  }
  return graph;
}

}  // namespace

void build_attention_test_graphs(const SelfTestConfig& config, KernelSource source, const TestGraphConsumer& consume) {
  const bool is_custom = source == KernelSource::CUSTOM;
  if (is_custom && (config.uses_flash_attention || config.key_type != GGML_TYPE_F16)) return;
  for (const AttentionShape& shape : config.attention_shapes) {
    // llama.cpp refuses such a cache itself, with a better message.
    if (shape.key_size % ggml_blck_size(config.key_type) || shape.value_size % ggml_blck_size(config.value_type)) continue;
    for (const int cell_count : std::span(CELL_COUNTS).first(config.is_minimal ? 1 : std::size(CELL_COUNTS))) {
      consume(build_graph(is_custom ? "our kernels for " : "", shape, cell_count, config));
    }
  }
}

TestGraph build_attention_shape_graph(std::span<const std::string> arguments) {
  const int head_size = parse_extent(arguments[0]), head_count = parse_extent(arguments[1]),
            kv_head_count = parse_extent(arguments[2]);
  const int cell_count = parse_extent(arguments[3]), token_count = parse_extent(arguments[4]);
  if (head_count % kv_head_count) throw std::invalid_argument("HEADS is not a multiple of KV_HEADS");
  if (cell_count % 256) throw std::invalid_argument("CELLS is not a multiple of 256, to which llama.cpp pads its cache");
  TestGraph graph;
  const AttentionShape shape = {head_size, head_size, head_count / kv_head_count};
  const KvCache cache = add_cache(graph, shape, cell_count, kv_head_count, {});
  graph.add_case("attention", add_attention(graph, cache, shape.gqa_ratio, token_count, false), token_count);
  return graph;
}
