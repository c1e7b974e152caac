// Every tool computes through llama_process. This hook validates the batch, counts the work, and
// checks the results before the tool reads them.
#include <cinttypes>
#include <cstdio>
#include <set>

#include "dry_run.h"
#include "fault.h"
#include "finite.h"
#include "gpu_health.h"
#include "llama-batch.h"
#include "llama-context.h"
#include "model_info.h"
#include "work_counter.h"

extern "C" decltype(llama_process) __real_llama_process;

namespace {

// Return values of llama_process.
constexpr int STATUS_INVALID_BATCH = -1, STATUS_FAILED = -3;

// Past the end of the model's position embeddings, the CPU aborts and the GPU reads out of bounds.
bool validate_positions(const llama_context* context, const llama_batch_ext& batch) {
  const int64_t limit = get_position_limit(llama_get_model(context));
  const auto is_in_range = [limit](const auto& token) { return token.pos[0] < limit; };
  if (std::ranges::all_of(batch.tokens, is_in_range)) return true;
  fprintf(stderr, "oldiron: this model takes at most %" PRId64 " tokens\n", limit);
  return false;
}

bool has_valid_logits(llama_context* context, const llama_batch_ext& batch) {
  const size_t vocabulary_size = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  for (size_t i = 0; i < batch.tokens.size(); i++) {
    if (!batch.tokens[i].output) continue;
    const float* logits = llama_get_logits_ith(context, i);
    // A backend sampler returns only its candidates.
    const size_t count = context->get_sampled_logits_ith(i) ? context->get_sampled_logits_count(i) : vocabulary_size;
    if (logits && !are_logits_valid({logits, count})) return false;
  }
  return true;
}

bool has_finite_embeddings(llama_context* context, const llama_batch_ext& batch) {
  const llama_model* model = llama_get_model(context);
  const auto pooling = llama_pooling_type(context);
  const size_t size = pooling == LLAMA_POOLING_TYPE_RANK ? llama_model_n_cls_out(model) : llama_model_n_embd_out(model);
  const auto is_finite = [size](const float* values) { return !values || std::isfinite(sum_floats({values, size})); };
  context->synchronize();
  std::set<llama_seq_id> sequences;
  for (size_t i = 0; i < batch.tokens.size(); i++) {
    const auto& token = batch.tokens[i];
    if (pooling != LLAMA_POOLING_TYPE_NONE) {
      sequences.insert(token.seq_ids.begin(), token.seq_ids.end());
    } else if (token.output && !is_finite(context->get_embeddings_ith(i))) {
      return false;
    }
  }
  return std::ranges::all_of(sequences, [&](auto id) { return is_finite(context->get_embeddings_seq(id)); });
}

// The known-answer test runs first, so that a GPU fault is not attributed to the model.
void raise_not_finite(const char* detail) {
  run_known_answer_tests();
  raise_fault({"not-finite", detail});
}

void check_results(llama_context* context, llama_process_type type, const llama_batch_ext& batch) {
  if (context->get_cparams().embeddings) {
    if (!has_finite_embeddings(context, batch)) {
      raise_not_finite("the model's embeddings are NaN or infinite");
    }
  } else if (type == LLAMA_PROCESS_TYPE_DECODE && !has_valid_logits(context, batch)) {
    raise_not_finite("the model's logits are NaN or infinite");
  }
}

int process_batch(llama_context* context, llama_process_type type, llama_batch_ext* batch) {
  const uint64_t previous_submission_count = get_submission_count();
  const int status = __real_llama_process(context, type, batch);
  if (status != 0 || is_dry_run) return status;
  if (get_submission_count() != previous_submission_count) {
    uint64_t work = 0;
    for (const auto& token : batch->tokens) work += get_token_work(token.pos[0]);
    add_work(work);
  }
  if (should_check_finiteness) check_results(context, type, *batch);
  return 0;
}

}  // namespace

extern "C" int32_t __wrap_llama_process(llama_context* context, llama_process_type type, llama_batch_ext* batch) {
  if (get_raised_fault()) return STATUS_FAILED;
  if (!is_dry_run && !validate_positions(context, *batch)) return STATUS_INVALID_BATCH;
  try {
    const int status = process_batch(context, type, batch);
    return get_raised_fault() ? STATUS_FAILED : status;
  } catch (const std::exception&) {
    // A lost device throws an exception, which would abort a server before it has responded.
    if (!get_raised_fault()) throw;
    return STATUS_FAILED;
  }
}
