// architectures TYPE MODEL: quantizes a model to Q8_0 or Q4_K_M, and compares its logits on the GPU with the CPU's.
//
// The last line is a JSON object, for fusion_checks.py to judge.
#include <string_view>
#include <vector>

#include "decode.h"
#include "kernels.h"
#include "verification_log.h"

namespace {

constexpr const char* QUANTIZED_PATH = "quantized.gguf";
// A prompt that takes the tiled kernels, a few tokens, and single ones. The last is replayed.
constexpr int BATCH_SIZES[] = {40, 4, 1, 1, 1};

enum class Device { CPU, GPU };

llama_model_ptr load_model(Device device) {
  ggml_backend_dev_t no_devices[] = {nullptr};
  llama_model_params params = llama_model_default_params();
  if (device == Device::CPU) params.devices = no_devices;
  llama_model_ptr model(llama_model_load_from_file(QUANTIZED_PATH, params));
  GGML_ASSERT(model);
  return model;
}

std::vector<float> compute_logits(llama_model* model) {
  llama_context_params params = llama_context_default_params();
  params.n_ctx = 256;
  params.n_ubatch = 64;
  params.n_threads = params.n_threads_batch = 1;
  // Flash attention would leave out our attention and most of its fusions.
  params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  const llama_context_ptr context(llama_init_from_model(model, params));
  GGML_ASSERT(context);
  const int vocabulary_size = llama_vocab_n_tokens(llama_model_get_vocab(model));
  std::vector<float> logits;
  int position = 0;
  for (const int token_count : BATCH_SIZES) {
    GGML_ASSERT(decode_tokens(context.get(), {0}, make_filler_tokens(context.get(), position, token_count), token_count));
    for (int index = 0; index < token_count; index++, position++) {
      const float* row = llama_get_logits_ith(context.get(), index);
      GGML_ASSERT(row);
      logits.insert(logits.end(), row, row + vocabulary_size);
    }
  }
  return logits;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  VerificationLog log;
  llama_log_set(VerificationLog::add_line, &log);
  llama_backend_init();
  GGML_ASSERT(llama_supports_gpu_offload());
  llama_model_quantize_params quantization = llama_model_quantize_default_params();
  quantization.ftype = std::string_view(argv[1]) == "Q8_0" ? LLAMA_FTYPE_MOSTLY_Q8_0 : LLAMA_FTYPE_MOSTLY_Q4_K_M;
  quantization.nthread = 1;
  // llama.cpp would quantize these norms of qwen4exp, which no back end can then multiply by.
  const llama_model_tensor_override overrides[] = {{"ple_norm_", GGML_TYPE_F32}, {}};
  quantization.tt_overrides = overrides;
  GGML_ASSERT(llama_model_quantize(argv[2], QUANTIZED_PATH, &quantization) == 0);

  const llama_model_ptr cpu_model = load_model(Device::CPU), gpu_model = load_model(Device::GPU);
  const std::vector<float> expected = compute_logits(cpu_model.get());
  set_verification_record("");
  const std::vector<float> actual = compute_logits(gpu_model.get());

  log.print();
  const size_t row_length = llama_vocab_n_tokens(llama_model_get_vocab(cpu_model.get()));
  printf(R"({"mismatches": %d, "errors": [)", log.mismatch_count);
  for (size_t start = 0; const int token_count : BATCH_SIZES) {
    const size_t size = token_count * row_length;
    const double error = get_max_row_error({&actual[start], size}, {&expected[start], size}, size);
    printf("%s%g", start ? ", " : "", std::min(error, 1e9));
    start += size;
  }
  puts("]}");
}
