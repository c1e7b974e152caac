// llama.cpp silently leaves layers on the CPU when it finds no GPU or too little memory.
#include <unistd.h>

#include <cstdio>

#include "config.h"
#include "llama.h"

namespace {

bool has_gpu() {
  return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) || ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU);
}

[[noreturn]] void exit_with_refusal(const char* cause) {
  fprintf(stderr,
          "oldiron: refused (cpu-fallback): no layer would run on the GPU: %s\n"
          "  To use the CPU on purpose, pass --device none. To run anyway, set OLDIRON_UNCHECKED=1.\n",
          cause);
  _exit(protocol::EXIT_REFUSED);
}

llama_model* load_with_offload_check(const llama_model_params& params, auto load) {
  const bool is_cpu_requested = params.devices && !params.devices[0];
  if (!get_engine_config().check_offload || is_cpu_requested || params.no_alloc || params.vocab_only) {
    return load();
  }
  if (!has_gpu()) exit_with_refusal("the GPU is gone. Run `ironctl check`.");
  // An explicit -ngl is respected, even 0.
  if (params.n_gpu_layers == 0 && !get_engine_config().has_explicit_layer_count) {
    exit_with_refusal("it has too little free memory. Use a smaller -c or model.");
  }

  llama_model* model = load();
  if (!model) return model;
  const int layer_count = llama_model_n_layer(model) + 1;
  if (params.n_gpu_layers >= 0 && params.n_gpu_layers < layer_count) {
    fprintf(stderr, "oldiron: %d of %d layers are on the GPU; the rest run on the CPU\n", params.n_gpu_layers, layer_count);
  }
  if (params.tensor_buft_overrides && params.tensor_buft_overrides->pattern) {
    fprintf(stderr, "oldiron: some tensors have a buffer type override; the first pattern is `%s`\n",
            params.tensor_buft_overrides->pattern);
  }
  return model;
}

}  // namespace

extern "C" decltype(llama_model_load_from_file) __real_llama_model_load_from_file;
extern "C" decltype(llama_model_load_from_splits) __real_llama_model_load_from_splits;

extern "C" llama_model* __wrap_llama_model_load_from_file(const char* path, llama_model_params params) {
  return load_with_offload_check(params, [&] { return __real_llama_model_load_from_file(path, params); });
}

extern "C" llama_model* __wrap_llama_model_load_from_splits(const char** paths, size_t count, llama_model_params params) {
  return load_with_offload_check(params, [&] { return __real_llama_model_load_from_splits(paths, count, params); });
}
