#include "ubatch_limit.h"

#include <algorithm>

#include "llama-batch.h"
#include "llama-context.h"
#include "model_info.h"
#include "submission_budget.h"

// Defined by patches/llama-ubatch-size-callback.
void llama_set_ubatch_size_callback(uint32_t (*callback)(const llama_context*, const llama_batch_ext&));

namespace {

// The maximum number of KV cache cells that a token of the batch may attend to.
uint64_t count_attended_cells(const llama_context* context, const llama_batch_ext& batch) {
  uint64_t total_length = 0, max_length = 0;
  for (uint32_t sequence = 0; sequence < llama_n_seq_max(context); sequence++) {
    const uint64_t length = llama_memory_seq_pos_max(llama_get_memory(context), sequence) + 1;
    total_length += length;
    max_length = std::max(max_length, length);
  }
  return (context->get_cparams().kv_unified ? total_length : max_length) + batch.tokens.size();
}

uint32_t choose_ubatch_size(const llama_context* context, const llama_batch_ext& batch) {
  const llama_cparams& cparams = context->get_cparams();
  // Pooling and non-causal attention need all tokens in one ubatch. See operation_splitter.h.
  const bool can_split = cparams.causal_attn && !cparams.embeddings && llama_get_memory(context);
  const uint64_t budget = get_multiplication_budget();
  if (budget == 0 || !can_split || batch.tokens.size() <= MIN_UBATCH_SIZE) {
    return cparams.n_ubatch;
  }

  const MaxMultiplications maximum = get_max_multiplications(llama_get_model(context));
  uint64_t per_token = std::max(maximum.layer_matrix, maximum.attention * count_attended_cells(context, batch));
  const uint64_t output_count = std::ranges::count(batch.tokens, true, &llama_batch_ext::token::output);
  if (output_count * maximum.output_matrix > budget) per_token = std::max(per_token, maximum.output_matrix);

  return fit_ubatch_size(budget, per_token, cparams.n_ubatch);
}

}  // namespace

void install_ubatch_limit() { llama_set_ubatch_size_callback(choose_ubatch_size); }
