#include "model_info.h"

#include <algorithm>

#include "llama-model.h"

namespace {

// Excludes norms, biases, convolutions and embedding tables.
bool is_layer_matrix(const std::string& name, const ggml_tensor* tensor) {
  constexpr int64_t MIN_DIMENSION = 32;
  return name.contains("blk.") && name.ends_with(".weight") && std::min(tensor->ne[0], tensor->ne[1]) >= MIN_DIMENSION;
}

}  // namespace

std::set<MatrixShape> get_matrix_shapes(const llama_model* model) {
  std::set<MatrixShape> shapes;
  for (const auto& [name, tensor] : model->tensors_by_name) {
    if (is_layer_matrix(name, tensor) || tensor == model->output) {
      shapes.insert({tensor->type, tensor->ne[0], name.contains("_exps.")});
    }
  }
  return shapes;
}

std::set<AttentionShape> get_attention_shapes(const llama_model* model) {
  const llama_hparams& hparams = model->hparams;
  std::set<AttentionShape> shapes;
  for (uint32_t layer = 0; layer < hparams.n_layer(); layer++) {
    if (hparams.n_gqa(layer) > 0 && hparams.n_embd_head_k(layer) > 0) {
      shapes.insert({hparams.n_embd_head_k(layer), hparams.n_embd_head_v(layer), hparams.n_gqa(layer)});
    }
  }
  return shapes;
}

MaxMultiplications get_max_multiplications(const llama_model* model) {
  const llama_hparams& hparams = model->hparams;
  MaxMultiplications maximum;
  for (const auto& [name, tensor] : model->tensors_by_name) {
    const uint64_t matrix_count = name.contains("_exps.") ? hparams.n_expert_used_max() : tensor->ne[2];
    const uint64_t multiplications = tensor->ne[0] * tensor->ne[1] * matrix_count;
    if (tensor == model->output) maximum.output_matrix = multiplications;
    if (is_layer_matrix(name, tensor)) {
      maximum.layer_matrix = std::max(maximum.layer_matrix, multiplications);
    }
  }
  for (uint32_t layer = 0; layer < hparams.n_layer(); layer++) {
    const uint64_t head_size = hparams.n_embd_head_k(layer) + hparams.n_embd_head_v(layer);
    maximum.attention = std::max(maximum.attention, head_size * hparams.n_head(layer));
  }
  return maximum;
}

bool is_embedding_model(const llama_model* model) {
  return !model->hparams.causal_attn || model->hparams.pooling_type > LLAMA_POOLING_TYPE_NONE || llama_model_has_encoder(model);
}

int64_t get_position_limit(const llama_model* model) { return model->pos_embd ? model->pos_embd->ne[1] : INT64_MAX; }

bool is_reranking_model(const llama_model* model) { return model->cls || model->cls_out; }
