// probe-text MODEL gpu|none PROMPT COUNT [TOKEN...]: decodes greedily from PROMPT.
// Given tokens, it forces those instead, and reports the gap between each one's logit and the maximum.
// For an embedding model, it reports the prompt's embeddings.
#include <algorithm>
#include <iostream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "decode.h"
#include "json_text.h"
#include "probe_model.h"
#include "probes.h"
#include "protocol.h"

namespace {

// The prompt's last tokens are used, because they have the longest context.
constexpr int EMBEDDING_ROW_COUNT = 8;

// Each returns no value if llama.cpp fails.

std::optional<protocol::TextReport> compute_embeddings(const ProbeModel& probe, const std::vector<llama_token>& prompt) {
  const int length = prompt.size();
  if (!decode_tokens(probe.context.get(), {0}, prompt, length)) return {};
  protocol::Embedding report;
  for (int token = std::max(0, length - EMBEDDING_ROW_COUNT); token < length; token++) {
    const float* row = llama_get_embeddings_ith(probe.context.get(), token);
    if (!row) return {};
    report.rows.emplace_back(row, row + llama_model_n_embd_out(probe.model.get()));
  }
  return report;
}

std::optional<protocol::TextReport> generate_text(const ProbeModel& probe, std::vector<llama_token> input, size_t count,
                                                  std::span<char*> forced_tokens) {
  const llama_vocab* vocabulary = llama_model_get_vocab(probe.model.get());
  protocol::Text report;
  for (size_t step = 0; step < count; step++) {
    if (!decode_tokens(probe.context.get(), {0}, input, 1)) return {};
    const float* logits = llama_get_logits_ith(probe.context.get(), -1);
    const float* max_logit = std::max_element(logits, logits + llama_vocab_n_tokens(vocabulary));
    const llama_token token = step < forced_tokens.size() ? std::stoi(forced_tokens[step]) : max_logit - logits;
    report.tokens.push_back(token);
    report.logit_gaps.push_back(*max_logit - logits[token]);
    char piece[256];
    report.text.append(piece, std::max(0, llama_token_to_piece(vocabulary, token, piece, sizeof piece, 0, false)));
    input = {token};
  }
  return report;
}

}  // namespace

int probe_text(int argc, char** argv) {
  if (argc < 5) return protocol::EXIT_USAGE;
  const ProbeModel probe(argv[1], argv[2]);
  if (!probe.context) return 1;

  const std::string text = argv[3];
  std::vector<llama_token> prompt(llama_n_ctx(probe.context.get()));
  const int length = llama_tokenize(llama_model_get_vocab(probe.model.get()), text.data(), text.size(), prompt.data(),
                                    prompt.size(), true, false);
  if (length <= 0) return 1;
  prompt.resize(length);

  const auto report = is_embedding_model(probe.model.get())
                          ? compute_embeddings(probe, prompt)
                          : generate_text(probe, prompt, std::stoi(argv[4]), {argv + 5, argv + argc});
  if (!report) return 1;
  std::cout << to_json_text(*report) << std::endl;
  return 0;
}
