#pragma once

#include <cstdio>
#include <string_view>

#include "error_log.h"
#include "llama-cpp.h"
#include "model_info.h"
#include "run_settings.h"

inline llama_model_params make_cpu_model_params() {
  static ggml_backend_dev_t no_devices[] = {nullptr};
  llama_model_params params = llama_model_default_params();
  params.devices = no_devices;
  params.n_gpu_layers = 0;
  return params;
}

// A model with a short context, fully offloaded or, if `device` is "none", on the CPU.
// The context is null if it could not be loaded.
struct ProbeModel {
  const RunSettings settings = RunSettings::from_config();
  int offloaded_layer_count = 0;
  llama_model_ptr model;
  llama_context_ptr context;

  ProbeModel(const char* path, std::string_view device) {
    llama_log_set(parse_log_line, this);
    llama_backend_init();
    model.reset(llama_model_load_from_file(path, device == "none" ? make_cpu_model_params() : llama_model_default_params()));
    if (!model) return;

    llama_context_params params = settings.make_context_params();
    params.n_ctx = 512;
    if (is_embedding_model(model.get())) {
      // A row for each token. One pooled score could be near zero, and then cannot be compared.
      params.embeddings = true;
      params.pooling_type = LLAMA_POOLING_TYPE_NONE;
      params.n_batch = params.n_ubatch = params.n_ctx;
    }
    context.reset(llama_init_from_model(model.get(), params));
  }

  ~ProbeModel() { llama_log_set(log_errors_only, nullptr); }

 private:
  // llama.cpp reports the number of offloaded layers only in its log.
  static void parse_log_line(ggml_log_level level, const char* text, void* self) {
    sscanf(text, "%*s offloaded %d/", &static_cast<ProbeModel*>(self)->offloaded_layer_count);
    log_errors_only(level, text, nullptr);
  }
};
