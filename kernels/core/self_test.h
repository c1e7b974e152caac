// Single operators on noise, one for each family of kernels that a model can use in a run. The noise is the same in
// every process, so two devices must return the same rows.
#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

#include "ggml-backend.h"

struct MatrixShape {
  ggml_type type;
  int64_t row_length;
  bool is_expert;
  auto operator<=>(const MatrixShape&) const = default;
};

struct AttentionShape {
  int64_t key_size, value_size;
  // The number of query heads for each KV head.
  int64_t gqa_ratio;
  auto operator<=>(const AttentionShape&) const = default;
};

struct SelfTestConfig {
  std::set<MatrixShape> matrix_shapes;
  std::set<AttentionShape> attention_shapes;
  bool uses_flash_attention = false;
  uint32_t ubatch_size = 512;
  ggml_type key_type = GGML_TYPE_F16, value_type = GGML_TYPE_F16;
  // For software Vulkan, which takes seconds to compile each kernel: only the smallest and the largest shapes.
  bool is_minimal = false;
  // Pipelines are compiled, but no data is uploaded and no result is returned.
  bool is_dry_run = false;
};

struct CaseResult {
  std::string name;
  // One for each token. A row holds 32 sums of the token's values, which keeps a report short.
  std::vector<std::vector<float>> rows;
};

// As in a run, the CPU computes what `backend` does not support. Throws if a graph cannot be allocated or computed.
std::vector<CaseResult> run_self_test_cases(ggml_backend_t backend, const SelfTestConfig& config);
