#include "run_settings.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "arg.h"
#include "config.h"
#include "model_info.h"

namespace {

// Through llama.cpp's own option, because its list of KV cache types is private.
ggml_type parse_cache_type(const char* variable, const std::string& type_name) try {
  if (type_name == ggml_type_name(GGML_TYPE_F16)) return GGML_TYPE_F16;
  common_params params;
  for (const common_arg& option : common_params_parser_init(params, LLAMA_EXAMPLE_COMMON).options) {
    if (option.env && std::string_view(option.env) == "LLAMA_ARG_CACHE_TYPE_K") option.handler_string(params, type_name);
  }
  if (type_name != ggml_type_name(params.cache_type_k)) throw std::invalid_argument(type_name);
  return params.cache_type_k;
} catch (const std::exception&) {
  fprintf(stderr, "%s is `%s`, not a type of KV cache such as q8_0\n", variable, type_name.c_str());
  exit(1);
}

}  // namespace

RunSettings RunSettings::from_config() {
  const protocol::ContextParams& params = get_engine_config().context_params;
  RunSettings settings;
  if (params.flash_attention == protocol::FlashAttention::ON) settings.flash_attention = LLAMA_FLASH_ATTN_TYPE_ENABLED;
  if (params.flash_attention == protocol::FlashAttention::OFF) settings.flash_attention = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  if (params.ubatch_size > 0) settings.ubatch_size = params.ubatch_size;
  settings.key_type = parse_cache_type("LLAMA_ARG_CACHE_TYPE_K", params.cache_type_k);
  settings.value_type = parse_cache_type("LLAMA_ARG_CACHE_TYPE_V", params.cache_type_v);
  return settings;
}

llama_context_params RunSettings::make_context_params() const {
  llama_context_params params = llama_context_default_params();
  params.flash_attn_type = flash_attention;
  params.n_ubatch = ubatch_size;
  params.type_k = key_type;
  params.type_v = value_type;
  return params;
}

SelfTestConfig RunSettings::make_self_test_config(const llama_model* model) const {
  return {.matrix_shapes = get_matrix_shapes(model),
          .attention_shapes = get_attention_shapes(model),
          .uses_flash_attention = flash_attention != LLAMA_FLASH_ATTN_TYPE_DISABLED,
          .ubatch_size = ubatch_size,
          .key_type = key_type,
          .value_type = value_type};
}
