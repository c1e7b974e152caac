// A graph of test cases that share their inputs, which are filled with seeded noise.
#pragma once

#include <random>
#include <span>

#include "ggml-cpp.h"
#include "self_test.h"

class TestGraph {
 public:
  // Tensors in this context count as a model's weights, so they are repacked.
  ggml_context* get_weight_context() const { return weight_context.get(); }
  ggml_context* get_context() const { return context.get(); }

  // Values in [-amplitude, amplitude]. For integers, each row counts up from its own index, modulo `amplitude`.
  ggml_tensor* fill_noise(ggml_tensor* input, float amplitude);

  // No product then cancels another in a sum.
  ggml_tensor* fill_constant(ggml_tensor* input, float value);

  // Noise followed by minus infinity. Each row has a few more visible cells than the one before, and one row also
  // has a visible cell far beyond those. `mask` must be at least 256 x 32.
  ggml_tensor* fill_causal_mask(ggml_tensor* mask, float amplitude);

  // `result` holds `token_count` contiguous rows.
  void add_case(std::string name, ggml_tensor* result, int token_count);

  // Appends one result for each case, unless it is a dry run.
  void compute(ggml_backend_t backend, bool is_dry_run, std::vector<CaseResult>& results);

 private:
  enum class Fill { NOISE, CONSTANT, CAUSAL_MASK };
  struct Input {
    ggml_tensor* tensor;
    float amplitude;
    Fill fill;
  };
  struct Output {
    std::string name;
    ggml_tensor* tensor;
    int token_count;
  };

  void upload_input(const Input& input);
  static CaseResult read_output(const Output& output);

  ggml_context_ptr weight_context{ggml_init({4 << 10, nullptr, true})};
  ggml_context_ptr context{ggml_init({1 << 20, nullptr, true})};
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::minstd_rand random;
};

// The token counts, each limited to the micro-batch. A minimal test keeps the smallest and the largest.
std::set<int> select_token_counts(std::span<const int> token_counts, const SelfTestConfig& config);

// Such as ", 8 tokens", for the end of a case's name.
std::string format_token_count(int token_count);

// Throws std::invalid_argument unless `text` is a positive integer.
int parse_extent(std::string_view text);
