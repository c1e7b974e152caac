#include "precompile_encoder.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "error_log.h"
#include "ggml-cpp.h"
#include "llama-cpp.h"
#include "mtmd-helper.h"
#include "mtmd.h"

namespace {

struct ImageSize {
  uint32_t width, height;
};

// An encoder that does not resize its images selects shaders by the number of patches.
constexpr ImageSize IMAGE_SIZES[] = {{64, 64}, {336, 224}, {512, 512}, {1024, 768}};
constexpr size_t AUDIO_SAMPLE_COUNT = 48'000;

bool evaluate_input(mtmd_context* encoder, llama_context* context, const mtmd::bitmap_ptr& input) {
  const mtmd::input_chunks_ptr chunks(mtmd_input_chunks_init());
  const mtmd_input_text text = {mtmd_default_marker(), strlen(mtmd_default_marker()), true, true};
  const mtmd_bitmap* inputs[] = {input.get()};
  llama_pos end = 0;
  llama_memory_clear(llama_get_memory(context), false);
  return mtmd_tokenize(encoder, chunks.get(), &text, inputs, 1) == 0 &&
         mtmd_helper_eval_chunks(encoder, context, chunks.get(), 0, 0, llama_n_batch(context), true, &end) == 0;
}

bool sweep_inputs(const char* path, llama_model* model, llama_flash_attn_type flash_attention) {
  mtmd_context_params encoder_params = mtmd_context_params_default();
  encoder_params.flash_attn_type = flash_attention;
  encoder_params.print_timings = false;
  const mtmd::context_ptr encoder(mtmd_init_from_file(path, model, encoder_params));
  llama_context_params params = llama_context_default_params();
  params.flash_attn_type = flash_attention;
  params.n_ctx = 4096;
  const llama_context_ptr context(encoder ? llama_init_from_model(model, params) : nullptr);
  if (!context) return false;

  std::vector<mtmd::bitmap_ptr> inputs;
  for (const auto [width, height] : IMAGE_SIZES) {
    const std::vector<unsigned char> black(width * height * 3);
    if (mtmd_support_vision(encoder.get())) inputs.emplace_back(mtmd_bitmap_init(width, height, black.data()));
  }
  const std::vector<float> silence(AUDIO_SAMPLE_COUNT);
  if (mtmd_support_audio(encoder.get())) inputs.emplace_back(mtmd_bitmap_init_from_audio(silence.size(), silence.data()));
  return std::ranges::all_of(inputs, [&](const auto& input) { return evaluate_input(encoder.get(), context.get(), input); });
}

}  // namespace

bool is_encoder_file(const char* path) {
  const gguf_context_ptr header(gguf_init_from_file(path, {.no_alloc = true, .ctx = nullptr}));
  return header && (gguf_find_key(header.get(), "clip.has_vision_encoder") >= 0 ||
                    gguf_find_key(header.get(), "clip.has_audio_encoder") >= 0);
}

bool precompile_encoder(const char* path, llama_model* model) {
  mtmd_helper_log_set(log_errors_only, nullptr);
  return sweep_inputs(path, model, LLAMA_FLASH_ATTN_TYPE_AUTO) && sweep_inputs(path, model, LLAMA_FLASH_ATTN_TYPE_DISABLED);
}
