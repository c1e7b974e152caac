// The self-test's cases for matmuls.
#include <strings.h>

#include <cmath>
#include <stdexcept>

#include "matmul.h"
#include "repack/weight_types.h"

namespace {

// llama.cpp has a kernel for each count up to 8, and then small, medium and large tiles.
constexpr int UPSTREAM_TOKEN_COUNTS[] = {1, 2, 3, 4, 5, 6, 7, 8, 16, 33, 65};
// With experts, one kernel serves all counts up to 8.
constexpr int EXPERT_TOKEN_COUNTS[] = {1, 8, 16, 33, 65};
// The custom kernels have tiles of 1, 2, 4, 8 and 32 columns.
constexpr int GEMM_TOKEN_COUNT = 33;
constexpr int CUSTOM_TOKEN_COUNTS[] = {1, 2, 3, 5, GEMM_TOKEN_COUNT};
constexpr int NORM_TOKEN_COUNTS[] = {1, 5};
constexpr int NORM_LENGTH = 256;
// Enough for llama.cpp's largest tile.
constexpr int ROW_COUNT = 128;
// One interleaved band, and rows in the plain layout after it.
constexpr int MIXED_LAYOUT_ROW_COUNT = 96;
constexpr int EXPERT_COUNT = 4, USED_EXPERT_COUNT = 2;

std::string describe_shape(const MatrixShape& shape) {
  return ggml_type_name(shape.type) + std::string(shape.is_expert ? " experts" : "") + " in rows of " +
         std::to_string(shape.row_length);
}

// The results of a matmul with unit inputs then have about this amplitude.
ggml_tensor* add_weights(TestGraph& graph, ggml_type type, int64_t row_length, int64_t row_count, float amplitude,
                         int64_t matrix_count = 1) {
  return graph.fill_noise(ggml_new_tensor_3d(graph.get_weight_context(), type, row_length, row_count, matrix_count),
                          amplitude / std::sqrt(row_length));
}

ggml_tensor* add_input(TestGraph& graph, int64_t length, int64_t token_count) {
  return graph.fill_noise(ggml_new_tensor_2d(graph.get_context(), GGML_TYPE_F32, length, token_count), 1);
}

TestGraph build_upstream_graph(const MatrixShape& shape, const SelfTestConfig& config) {
  TestGraph graph;
  ggml_context* context = graph.get_context();
  ggml_tensor* weights = add_weights(graph, shape.type, shape.row_length, ROW_COUNT, 1, shape.is_expert ? EXPERT_COUNT : 1);
  for (const int token_count :
       shape.is_expert ? select_token_counts(EXPERT_TOKEN_COUNTS, config) : select_token_counts(UPSTREAM_TOKEN_COUNTS, config)) {
    ggml_tensor* input = add_input(graph, shape.row_length, token_count);
    ggml_tensor* result;
    if (shape.is_expert) {
      ggml_tensor* ids =
          graph.fill_noise(ggml_new_tensor_2d(context, GGML_TYPE_I32, USED_EXPERT_COUNT, token_count), EXPERT_COUNT);
      result = ggml_mul_mat_id(context, weights, ggml_reshape_3d(context, input, shape.row_length, 1, token_count), ids);
    } else {
      result = ggml_mul_mat(context, weights, input);
    }
    graph.add_case(describe_shape(shape) + format_token_count(token_count), result, token_count);
  }
  return graph;
}

// With a fused ADD, and with a fused SwiGLU.
TestGraph build_epilogue_graph(const MatrixShape& shape, const SelfTestConfig& config) {
  TestGraph graph;
  ggml_context* context = graph.get_context();
  ggml_tensor* up = add_weights(graph, shape.type, shape.row_length, MIXED_LAYOUT_ROW_COUNT, 3);
  ggml_tensor* gate = add_weights(graph, shape.type, shape.row_length, MIXED_LAYOUT_ROW_COUNT, 3);
  for (const int token_count : select_token_counts(CUSTOM_TOKEN_COUNTS, config)) {
    ggml_tensor* input = add_input(graph, shape.row_length, token_count);
    ggml_tensor* addend = add_input(graph, MIXED_LAYOUT_ROW_COUNT, token_count);
    const std::string name = "our kernel for " + describe_shape(shape) + format_token_count(token_count);
    graph.add_case(name, ggml_add(context, ggml_mul_mat(context, up, input), addend), token_count);
    if (token_count > 2) continue;
    ggml_tensor* gated = ggml_swiglu_split(context, ggml_mul_mat(context, gate, input), ggml_mul_mat(context, up, input));
    graph.add_case(name + ", gated", gated, token_count);
  }
  return graph;
}

// The packed GEMM keeps two sums in one word. Constant inputs make them as large as they can be.
TestGraph build_overflow_graph(ggml_type type) {
  // Short, since llama.cpp may accumulate a type that we leave to it in F16.
  constexpr int ROW_LENGTH = 256;
  TestGraph graph;
  ggml_tensor* weights = graph.fill_constant(ggml_new_tensor_2d(graph.get_weight_context(), type, ROW_LENGTH, ROW_COUNT), 0.25f);
  ggml_tensor* input =
      graph.fill_constant(ggml_new_tensor_2d(graph.get_context(), GGML_TYPE_F32, ROW_LENGTH, GEMM_TOKEN_COUNT), 1);
  graph.add_case(std::string("our kernel for the largest sums of ") + ggml_type_name(type),
                 ggml_mul_mat(graph.get_context(), weights, input), GEMM_TOKEN_COUNT);
  return graph;
}

TestGraph build_split_norm_graph(const MatrixShape& shape, const SelfTestConfig& config) {
  TestGraph graph;
  ggml_context* context = graph.get_context();
  // Its large amplitude makes a missing norm visible.
  ggml_tensor* producer = add_weights(graph, shape.type, shape.row_length, NORM_LENGTH, 9);
  ggml_tensor* consumer = add_weights(graph, shape.type, NORM_LENGTH, NORM_LENGTH, 1);
  ggml_tensor* norm_weights = add_input(graph, NORM_LENGTH, 1);
  for (const int token_count : select_token_counts(NORM_TOKEN_COUNTS, config)) {
    ggml_tensor* input = add_input(graph, shape.row_length, token_count);
    ggml_tensor* normed = ggml_mul(context, ggml_rms_norm(context, ggml_mul_mat(context, producer, input), 1e-6f), norm_weights);
    graph.add_case("our kernels for a norm" + format_token_count(token_count), ggml_mul_mat(context, consumer, normed),
                   token_count);
  }
  return graph;
}

}  // namespace

void build_matmul_test_graphs(const SelfTestConfig& config, KernelSource source, const TestGraphConsumer& consume) {
  std::set<ggml_type> custom_types;
  for (const MatrixShape& shape : config.matrix_shapes) {
    if (source == KernelSource::UPSTREAM) {
      consume(build_upstream_graph(shape, config));
    } else if (!shape.is_expert) {
      consume(build_epilogue_graph(shape, config));
      if (custom_types.empty()) consume(build_split_norm_graph(shape, config));
      custom_types.insert(shape.type);
    }
  }
  for (const ggml_type type : custom_types) {
    if (config.ubatch_size >= GEMM_TOKEN_COUNT) consume(build_overflow_graph(type));
  }
}

TestGraph build_matmul_shape_graph(std::span<const std::string> arguments) {
  const auto has_name = [&](ggml_type type) { return strcasecmp(ggml_type_name(type), arguments[0].c_str()) == 0; };
  const ggml_type* type = std::ranges::find_if(WEIGHT_TYPES, has_name);
  if (type == std::end(WEIGHT_TYPES))
    throw std::invalid_argument("`" + arguments[0] + "` is not a weight type of the custom kernels");
  const int row_count = parse_extent(arguments[1]), row_length = parse_extent(arguments[2]),
            token_count = parse_extent(arguments[3]);
  if (row_length % get_block_size(*type)) throw std::invalid_argument("ROW_LENGTH is not a multiple of the type's block size");
  TestGraph graph;
  ggml_tensor* weights = add_weights(graph, *type, row_length, row_count, 1);
  graph.add_case("matmul", ggml_mul_mat(graph.get_context(), weights, add_input(graph, row_length, token_count)), token_count);
  return graph;
}
