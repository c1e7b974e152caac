// probe-logits TEST_MODEL gpu|none [MODEL]: the test model's logits for single tokens and for a
// batch, then a case for each family of kernels that MODEL, or else the test model, can use.
#include <iostream>

#include "decode.h"
#include "finite.h"
#include "json_text.h"
#include "probe_model.h"
#include "probes.h"
#include "protocol.h"
#include "self_test_runner.h"

namespace {

constexpr int BATCH_SIZE = 64;
// The third and fourth are replayed, not recorded.
constexpr int SINGLE_TOKEN_COUNT = 4;

// Clears the KV cache first, so that a wrong result cannot affect the next case.
bool append_logits(llama_context* context, int step_count, int token_count, CaseResult& result) {
  const int vocabulary_size = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  llama_memory_clear(llama_get_memory(context), true);
  for (int step = 0; step < step_count; step++) {
    if (!decode_tokens(context, {0}, make_filler_tokens(context, step * token_count, token_count), token_count)) return false;
    for (int row = 0; row < token_count; row++) {
      const float* logits = llama_get_logits_ith(context, row);
      result.rows.emplace_back(logits, logits + vocabulary_size);
    }
  }
  return true;
}

// Null for a file that llama.cpp cannot load. The run itself will report the error.
llama_model_ptr load_header(const char* path) {
  llama_model_params params = make_cpu_model_params();
  params.no_alloc = true;
  params.load_mode = LLAMA_LOAD_MODE_NONE;
  params.use_extra_bufts = false;
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_model_ptr model(llama_model_load_from_file(path, params));
  llama_log_set(log_errors_only, nullptr);
  return model;
}

}  // namespace

int probe_logits(int argc, char** argv) {
  if (argc != 3 && argc != 4) return protocol::EXIT_USAGE;
  should_check_finiteness = false;
  const ProbeModel probe(argv[1], argv[2]);
  llama_context* context = probe.context.get();
  CaseResult single{"one token", {}}, batch{"batch", {}};
  if (!context || !append_logits(context, 1, BATCH_SIZE, batch) || !append_logits(context, SINGLE_TOKEN_COUNT, 1, single)) {
    return 1;
  }

  const llama_model_ptr header = argc == 4 ? load_header(argv[3]) : nullptr;
  std::vector<CaseResult> cases =
      run_self_test(probe.offloaded_layer_count > 0, probe.settings.make_self_test_config((header ? header : probe.model).get()));
  cases.insert(cases.begin(), {single, batch});

  protocol::LogitsReport report;
  report.layers = llama_model_n_layer(probe.model.get()) + 1;
  report.offloaded = probe.offloaded_layer_count;
  for (CaseResult& result : cases) report.cases.push_back({.name = std::move(result.name), .rows = std::move(result.rows)});
  std::cout << to_json_text(report) << std::endl;
  return 0;
}
