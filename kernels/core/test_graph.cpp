#include "test_graph.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace {

// Quantizing is slow, so a tensor is assembled from a pool of chunks. A chunk holds whole blocks of any type.
constexpr size_t CHUNK_SIZE = 256, POOL_CHUNK_COUNT = 61;
constexpr size_t SUM_COUNT = 32;

bool supports_graph(ggml_backend_t backend, ggml_cgraph* graph) {
  return std::all_of(ggml_graph_nodes(graph), ggml_graph_nodes(graph) + ggml_graph_n_nodes(graph),
                     [&](ggml_tensor* node) { return ggml_backend_supports_op(backend, node); });
}

void apply_causal_mask(const ggml_tensor* mask, char* bytes) {
  constexpr int64_t FIRST_VISIBLE_COUNT = 20, VISIBLE_COUNT_STEP = 5;
  constexpr float MASKED = -INFINITY;
  for (int64_t row = 0; row < mask->ne[1]; row++) {
    for (int64_t cell = FIRST_VISIBLE_COUNT + VISIBLE_COUNT_STEP * row; cell < mask->ne[0]; cell++) {
      memcpy(bytes + row * mask->nb[1] + cell * sizeof(float), &MASKED, sizeof(float));
    }
  }
  // Cells of another sequence may lie between a token's own.
  constexpr int64_t ISOLATED_ROW = 21, ISOLATED_CELL = 245;
  constexpr float DOMINANT_BIAS = 12;
  memcpy(bytes + ISOLATED_ROW * mask->nb[1] + ISOLATED_CELL * sizeof(float), &DOMINANT_BIAS, sizeof(float));
}

}  // namespace

ggml_tensor* TestGraph::fill_noise(ggml_tensor* input, float amplitude) {
  inputs.push_back({input, amplitude, Fill::NOISE});
  return input;
}

ggml_tensor* TestGraph::fill_constant(ggml_tensor* input, float value) {
  inputs.push_back({input, value, Fill::CONSTANT});
  return input;
}

ggml_tensor* TestGraph::fill_causal_mask(ggml_tensor* mask, float amplitude) {
  inputs.push_back({mask, amplitude, Fill::CAUSAL_MASK});
  return mask;
}

void TestGraph::add_case(std::string name, ggml_tensor* result, int token_count) {
  ggml_set_output(result);
  outputs.push_back({std::move(name), result, token_count});
}

void TestGraph::upload_input(const Input& input) {
  ggml_tensor* tensor = input.tensor;
  if (tensor->type == GGML_TYPE_I32) {
    std::vector<int32_t> indices(ggml_nelements(tensor));
    for (size_t i = 0; i < indices.size(); i++) {
      indices[i] = (i / tensor->ne[0] + i % tensor->ne[0]) % int(input.amplitude);
    }
    return ggml_backend_tensor_set(tensor, indices.data(), 0, ggml_nbytes(tensor));
  }

  std::vector<float> values(CHUNK_SIZE * POOL_CHUNK_COUNT);
  for (float& value : values) {
    value = input.amplitude * (input.fill == Fill::CONSTANT ? 1 : 2.0f * random() / random.max() - 1);
  }
  const std::vector<float> importance(CHUNK_SIZE, 1);
  const size_t chunk_bytes = ggml_row_size(tensor->type, CHUNK_SIZE);
  std::vector<char> pool(chunk_bytes * POOL_CHUNK_COUNT);
  ggml_quantize_chunk(tensor->type, values.data(), pool.data(), 0, POOL_CHUNK_COUNT, CHUNK_SIZE,
                      ggml_quantize_requires_imatrix(tensor->type) ? importance.data() : nullptr);

  std::vector<char> bytes(ggml_nbytes(tensor) + chunk_bytes);
  for (size_t offset = 0; offset < ggml_nbytes(tensor); offset += chunk_bytes) {
    memcpy(&bytes[offset], &pool[random() % POOL_CHUNK_COUNT * chunk_bytes], chunk_bytes);
  }
  if (input.fill == Fill::CAUSAL_MASK) apply_causal_mask(tensor, bytes.data());
  ggml_backend_tensor_set(tensor, bytes.data(), 0, ggml_nbytes(tensor));
}

CaseResult TestGraph::read_output(const Output& output) {
  std::vector<float> values(ggml_nelements(output.tensor));
  ggml_backend_tensor_get(output.tensor, values.data(), 0, ggml_nbytes(output.tensor));
  CaseResult result{output.name, {size_t(output.token_count), std::vector<float>(SUM_COUNT)}};
  const size_t row_length = values.size() / output.token_count;
  for (size_t i = 0; i < values.size(); i++) result.rows[i / row_length][i % SUM_COUNT] += values[i];
  return result;
}

void TestGraph::compute(ggml_backend_t backend, bool is_dry_run, std::vector<CaseResult>& results) {
  ggml_cgraph* graph = ggml_new_graph(get_context());
  for (const Output& output : outputs) ggml_build_forward_expand(graph, output.tensor);
  ggml_backend_ptr cpu;
  if (!supports_graph(backend, graph)) {
    if (is_dry_run) return;
    cpu.reset(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
    backend = cpu.get();
  }

  const ggml_backend_buffer_ptr weight_buffer(ggml_backend_alloc_ctx_tensors(get_weight_context(), backend));
  const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(get_context(), backend));
  if (!buffer || (!weight_buffer && ggml_get_first_tensor(get_weight_context()))) {
    throw std::runtime_error("failed to allocate the self-test's buffers");
  }
  if (weight_buffer) ggml_backend_buffer_set_usage(weight_buffer.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  // Weights are recognized by their names.
  for (ggml_tensor* tensor = ggml_get_first_tensor(get_weight_context()); tensor;
       tensor = ggml_get_next_tensor(get_weight_context(), tensor)) {
    ggml_set_name(tensor, "case.weight");
  }
  if (!is_dry_run) {
    // Otherwise a kernel that writes nothing could pass on the result of an earlier case.
    ggml_backend_buffer_clear(buffer.get(), 0);
    for (const Input& input : inputs) upload_input(input);
  }
  if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) {
    throw std::runtime_error("failed to compute the self-test's graph");
  }
  if (!is_dry_run) std::ranges::transform(outputs, std::back_inserter(results), read_output);
}

std::set<int> select_token_counts(std::span<const int> token_counts, const SelfTestConfig& config) {
  std::set<int> selected;
  for (const uint32_t token_count : token_counts) selected.insert(std::min(token_count, config.ubatch_size));
  return config.is_minimal ? std::set{*selected.begin(), *selected.rbegin()} : selected;
}

std::string format_token_count(int token_count) {
  return ", " + std::to_string(token_count) + (token_count == 1 ? " token" : " tokens");
}

int parse_extent(std::string_view text) {
  int extent = 0;
  const bool is_integer = std::from_chars(text.begin(), text.end(), extent).ptr == text.end();
  if (!is_integer || extent <= 0) throw std::invalid_argument("`" + std::string(text) + "` is not a positive integer");
  return extent;
}
