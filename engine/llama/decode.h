#pragma once

#include <vector>

#include "llama-cpp.h"

// Decodes `tokens` for each of `sequences`, at their next positions, and requests outputs
// for the last `output_count`.
inline bool decode_tokens(llama_context* context, const std::vector<llama_seq_id>& sequences,
                          const std::vector<llama_token>& tokens, int output_count) {
  const llama_batch_ext_ptr batch(llama_batch_ext_init(context));
  const int token_count = tokens.size();
  for (const llama_seq_id sequence : sequences) {
    llama_pos position = llama_memory_seq_pos_max(llama_get_memory(context), sequence);
    for (int offset = 0; offset < token_count; offset++) {
      const int index = llama_batch_ext_add_token(batch.get(), sequence, tokens[offset]);
      if (index < 0) return false;
      llama_batch_ext_set_pos(batch.get(), index, &++position);
      llama_batch_ext_set_output_logits(batch.get(), index, offset >= token_count - output_count);
    }
  }
  const auto type = llama_model_has_encoder(llama_get_model(context)) ? LLAMA_PROCESS_TYPE_ENCODE : LLAMA_PROCESS_TYPE_DECODE;
  const bool is_decoded = llama_process(context, type, batch.get()) == 0;
  llama_synchronize(context);
  return is_decoded;
}

// Arbitrary tokens that depend only on their positions.
inline std::vector<llama_token> make_filler_tokens(const llama_context* context, int start, int token_count) {
  const int vocabulary_size = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  std::vector<llama_token> tokens;
  for (int position = start; position < start + token_count; position++) {
    tokens.push_back((position * 37 + 11) % vocabulary_size);
  }
  return tokens;
}
