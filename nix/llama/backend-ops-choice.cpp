// Selects which of test-backend-ops' cases run, by reporting the others as unsupported.
//
// OPS_LARGEST is the maximum element count of a tensor. One case in OPS_ONE_IN runs, picked by OPS_SEED,
// from the case numbered OPS_FIRST. The running case's number goes to the file OPS_PROGRESS. OPS_SEED also
// seeds the cases' inputs.
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <random>

#include "ggml-backend.h"

namespace {

long get_env_integer(const char* name, long default_value) {
  const char* value = getenv(name);
  return value ? atol(value) : default_value;
}

bool is_selected = false;

}  // namespace

extern "C" ggml_cgraph* __real_ggml_new_graph(ggml_context*);
extern "C" bool __real_ggml_backend_supports_op(ggml_backend_t, const ggml_tensor*);

// `std::random_device`. With fresh inputs, a run occasionally fails on a tie that the GPU rounds the other way.
extern "C" unsigned __wrap__ZNSt13random_device9_M_getvalEv(void*) {
  static std::atomic<unsigned> next_seed = get_env_integer("OPS_SEED", 0);
  return std::mt19937(next_seed++)();
}

// Each case starts by creating its graph.
extern "C" ggml_cgraph* __wrap_ggml_new_graph(ggml_context* context) {
  static std::mt19937 random(get_env_integer("OPS_SEED", 0));
  static long case_index = -1;
  case_index++;
  is_selected = random() % get_env_integer("OPS_ONE_IN", 1) == 0 && case_index >= get_env_integer("OPS_FIRST", 0);
  if (const char* path = getenv("OPS_PROGRESS"); path && is_selected) std::ofstream(path) << case_index;
  return __real_ggml_new_graph(context);
}

extern "C" bool __wrap_ggml_backend_supports_op(ggml_backend_t backend, const ggml_tensor* tensor) {
  return is_selected && ggml_nelements(tensor) <= get_env_integer("OPS_LARGEST", INT64_MAX) &&
         __real_ggml_backend_supports_op(backend, tensor);
}
