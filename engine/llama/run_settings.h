#pragma once

#include "kernels.h"
#include "llama.h"

// The settings of a run that decide which kernels it uses. The launcher resolves them for the probes.
struct RunSettings {
  llama_flash_attn_type flash_attention = LLAMA_FLASH_ATTN_TYPE_AUTO;
  uint32_t ubatch_size = llama_context_default_params().n_ubatch;
  ggml_type key_type = GGML_TYPE_F16, value_type = GGML_TYPE_F16;

  // Exits with a message if a cache type is invalid.
  static RunSettings from_config();

  llama_context_params make_context_params() const;
  // Needs only the header of `model`.
  SelfTestConfig make_self_test_config(const llama_model* model) const;
  bool operator==(const RunSettings&) const = default;
};
