#pragma once

#include <compare>
#include <cstdint>
#include <set>

#include "kernels.h"
#include "llama.h"

// Model properties that llama.cpp's public API does not expose.

std::set<MatrixShape> get_matrix_shapes(const llama_model* model);
std::set<AttentionShape> get_attention_shapes(const llama_model* model);

// Multiplications for one token in the largest single operation of each kind.
struct MaxMultiplications {
  uint64_t layer_matrix = 0, output_matrix = 0;
  // For each cell of the KV cache.
  uint64_t attention = 0;
};

MaxMultiplications get_max_multiplications(const llama_model* model);

// Includes reranking models. Neither kind generates text.
bool is_embedding_model(const llama_model* model);

// The number of learned position embeddings, as in BERT and GPT-2. INT64_MAX for other models.
int64_t get_position_limit(const llama_model* model);

bool is_reranking_model(const llama_model* model);
