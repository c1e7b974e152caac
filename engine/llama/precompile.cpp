// warm [--pack FILE] MODEL...: compiles every pipeline that the models can request. A vision or
// audio encoder follows its model in the arguments.
//
// It decodes each model at every shape for which llama.cpp selects other shaders, reading only the
// file's header and running nothing on the GPU.
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "decode.h"
#include "dry_run.h"
#include "error_log.h"
#include "ggml-cpp.h"
#include "kernels.h"
#include "model_info.h"
#include "pipeline_hooks.h"
#include "precompile_encoder.h"
#include "probes.h"
#include "run_settings.h"
#include "self_test_runner.h"
#include "vulkan_hooks.h"

extern "C" void* __real_mmap(void*, size_t, int, int, int, off_t);
extern "C" void __real_ggml_backend_tensor_set(ggml_tensor*, const void*, size_t, size_t);

extern "C" void* __wrap_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (!should_skip_weights) return __real_mmap(address, size, protection, flags, file, offset);
  return __real_mmap(address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

extern "C" void __wrap_ggml_backend_tensor_set(ggml_tensor* tensor, const void* data, size_t offset, size_t size) {
  if (!should_skip_weights) __real_ggml_backend_tensor_set(tensor, data, offset, size);
}

namespace {

// Each batch size up to 8 has its own shaders; above that, tiles change after 32 and 64 tokens.
constexpr int BATCH_SIZES[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 32, 33, 64, 65, 128, 129, 512};
// Attention changes at 1024 cells and its split-K count grows with the KV cache.
constexpr int KV_DEPTHS[] = {0, 256, 1024, 2560};
constexpr int SLOT_COUNT = 4;
// An extra sequence fills the KV cache, because a recurrent model can only remove whole sequences.
constexpr llama_seq_id FILLER_SEQUENCE = SLOT_COUNT;

bool decode_shape(llama_context* context, int slot_count, int token_count, int output_count) {
  std::vector<llama_seq_id> sequences;
  for (int slot = 0; slot < slot_count; slot++) sequences.push_back(slot);
  const bool is_decoded = decode_tokens(context, sequences, make_filler_tokens(context, 0, token_count), output_count);
  for (const llama_seq_id slot : sequences) {
    llama_memory_seq_rm(llama_get_memory(context), slot, -1, -1);
  }
  return is_decoded;
}

bool sweep_batch_sizes(llama_context* context) {
  bool ok = true;
  for (const int token_count : BATCH_SIZES) ok = ok && decode_shape(context, 1, token_count, 1);
  for (int slot_count = 2; slot_count <= SLOT_COUNT; slot_count++) {
    for (const int token_count : {1, 2, 5, 40}) ok = ok && decode_shape(context, slot_count, token_count, 1);
  }
  return ok;
}

llama_context_params make_sweep_params(const RunSettings& settings) {
  llama_context_params params = settings.make_context_params();
  params.n_ctx = 3072;
  params.n_seq_max = SLOT_COUNT + 1;
  params.kv_unified = true;
  params.n_threads = params.n_threads_batch = 1;
  return params;
}

bool sweep_text(llama_model* model, const RunSettings& settings) {
  const llama_context_params params = make_sweep_params(settings);
  const llama_context_ptr context(llama_init_from_model(model, params));
  if (!context) return false;

  bool ok = true;
  // The last layer computes only the output tokens.
  for (const int output_count : {0, 2, 3, 4, 5, 6, 7, 8, 9, 33, 65}) {
    ok = ok && decode_shape(context.get(), 1, 65, output_count);
  }
  int filled_count = 0;
  for (const int depth : KV_DEPTHS) {
    const auto tokens = make_filler_tokens(context.get(), filled_count, depth - filled_count);
    if (depth > filled_count) ok = ok && decode_tokens(context.get(), {FILLER_SEQUENCE}, tokens, 1);
    filled_count = depth;
    ok = ok && sweep_batch_sizes(context.get());
  }
  return ok;
}

// Every token is an output, an input fits in one batch, and nothing is kept between batches.
bool sweep_embeddings(llama_model* model, const RunSettings& settings, enum llama_pooling_type pooling) {
  llama_context_params params = make_sweep_params(settings);
  params.embeddings = true;
  // With mean pooling, llama.cpp aborts unless this divides the batch size.
  params.n_seq_max = SLOT_COUNT;
  params.pooling_type = pooling;
  const llama_context_ptr context(llama_init_from_model(model, params));
  if (!context) return false;

  bool ok = true;
  for (int slot_count = 1; slot_count <= SLOT_COUNT; slot_count++) {
    for (const int batch_size : BATCH_SIZES) {
      const int token_count = std::min<int>({batch_size, llama_model_n_ctx_train(model), int(params.n_ubatch) / slot_count});
      ok = ok && decode_shape(context.get(), slot_count, token_count, token_count);
    }
  }
  return ok;
}

bool sweep_model(llama_model* model, const RunSettings& settings) {
  // The pipelines of this model's self-test.
  run_self_test(true, settings.make_self_test_config(model));
  if (!is_embedding_model(model)) return sweep_text(model, settings);
  return sweep_embeddings(model, settings, LLAMA_POOLING_TYPE_UNSPECIFIED) &&
         sweep_embeddings(model, settings, LLAMA_POOLING_TYPE_NONE) &&
         (!is_reranking_model(model) || sweep_embeddings(model, settings, LLAMA_POOLING_TYPE_RANK));
}

// Without flash attention, other shaders take over beyond 16384 cells. They are the same for every
// model, and a cache that long would not fit beside a real one, so they are requested directly.
bool precompile_long_softmax() {
  const ggml_backend_ptr gpu(ggml_backend_init_best());
  const ggml_context_ptr tensors(ggml_init({1 << 20, nullptr, true}));
  const auto make_row = [&] { return ggml_new_tensor_1d(tensors.get(), GGML_TYPE_F32, 32768); };
  ggml_cgraph* graph = ggml_new_graph(tensors.get());
  ggml_build_forward_expand(graph, ggml_soft_max_ext(tensors.get(), make_row(), make_row(), 1, 0));
  const ggml_backend_buffer_ptr memory(ggml_backend_alloc_ctx_tensors(tensors.get(), gpu.get()));
  return memory && ggml_backend_graph_compute(gpu.get(), graph) == GGML_STATUS_SUCCESS;
}

llama_model_ptr load_without_weights(const char* path) {
  llama_model_params params = llama_model_default_params();
  params.load_mode = LLAMA_LOAD_MODE_MMAP;
  params.use_extra_bufts = false;
  should_skip_weights = true;
  llama_model_ptr model(llama_model_load_from_file(path, params));
  should_skip_weights = false;
  return model;
}

bool precompile_model(llama_model* model, const RunSettings& settings) {
  // The default batch size covers the shapes of every smaller one.
  const RunSettings cache_settings = {.key_type = settings.key_type, .value_type = settings.value_type};
  return sweep_model(model, {}) && sweep_model(model, {.flash_attention = LLAMA_FLASH_ATTN_TYPE_DISABLED}) &&
         (cache_settings == RunSettings{} || sweep_model(model, cache_settings));
}

// `model` holds the previous model, which an encoder needs.
bool precompile_file(const char* path, llama_model_ptr& model, const RunSettings& settings) {
  if (is_encoder_file(path)) {
    if (!model) fprintf(stderr, "this is a vision or audio encoder: name its model just before it\n");
    return model && precompile_encoder(path, model.get());
  }
  model.reset();
  model = load_without_weights(path);
  return model && precompile_model(model.get(), settings);
}

}  // namespace

int precompile_shaders(int argc, char** argv) {
  const bool should_write_pack = argc > 2 && std::string(argv[1]) == "--pack";
  const RunSettings settings = RunSettings::from_config();
  is_dry_run = true;
  enable_reference_compilation();
  llama_log_set(log_errors_only, nullptr);
  llama_backend_init();
  if (!llama_supports_gpu_offload()) {
    fprintf(stderr, "ggml_vulkan: No devices found.\n");
    return 1;
  }
  llama_model_ptr model;
  for (int i = should_write_pack ? 3 : 1; i < argc; i++) {
    // Upstream's shaders compute the nodes that the custom kernels do not, and all nodes if those fail the self-test.
    const ScopedKernelSelection upstream(KernelSelection::UPSTREAM);
    if (!precompile_file(argv[i], model, settings)) {
      fprintf(stderr, "cannot warm %s\n", argv[i]);
      return 1;
    }
  }
  model.reset();
  compile_custom_kernels(ggml_backend_ptr(ggml_backend_init_best()).get());
  if (!precompile_long_softmax()) return 1;
  flush_shader_cache();
  return !should_write_pack || save_shader_pack(argv[2]) ? 0 : 1;
}
