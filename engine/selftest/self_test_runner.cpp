#include "self_test_runner.h"

#include "config.h"
#include "dry_run.h"
#include "ggml-cpp.h"

std::vector<CaseResult> run_self_test(bool uses_gpu, SelfTestConfig config) {
  config.is_minimal = get_engine_config().gpu_families == std::vector<std::string>{"llvmpipe"};
  config.is_dry_run = is_dry_run;
  const ggml_backend_ptr backend(uses_gpu ? ggml_backend_init_best()
                                          : ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
  return run_self_test_cases(backend.get(), config);
}
