// fusions FIRST_SEED COUNT: computes random graphs unfused, fused, and fused under the verifier.
//
// The last line counts the graphs that went wrong. It is a JSON object, for fusion_checks.py to judge.
#include <cstdlib>

#include "ggml-cpu.h"
#include "ggml-vulkan.h"
#include "random_graph.h"
#include "kernels.h"
#include "verification_log.h"

namespace {

// Of a row's norm. Both sides use the same matmul kernels, but llama.cpp's attention may round its inputs to F16.
constexpr double TOLERANCE = 0.02;

enum class Mode { UNFUSED, FUSED, VERIFIED };

struct Output {
  std::vector<float> values;
  int64_t row_length;
  bool operator==(const Output&) const = default;
};

// Through the scheduler, which reorders nodes and reuses their memory as it does for a model.
std::vector<Output> compute_outputs(std::span<ggml_backend_t> backends, uint32_t seed, Mode mode) {
  RandomGraph random(seed);
  random.upload_leaves(backends[0]);
  // No matcher fuses away a node that is an output.
  for (int index = 0; mode == Mode::UNFUSED && index < ggml_graph_n_nodes(random.graph); index++) {
    ggml_set_output(ggml_graph_node(random.graph, index));
  }
  // The unfused graph is verified too, which compares its matmuls with the CPU.
  set_verification_record(mode == Mode::FUSED ? std::nullopt : std::optional<std::string>(""));
  const ggml_backend_sched_ptr scheduler(ggml_backend_sched_new(backends.data(), nullptr, backends.size(), 1024, false, true));
  GGML_ASSERT(ggml_backend_sched_graph_compute(scheduler.get(), random.graph) == GGML_STATUS_SUCCESS);
  std::vector<Output> outputs;
  for (const ggml_tensor* tensor : random.outputs) {
    Output& output = outputs.emplace_back(std::vector<float>(ggml_nelements(tensor)), tensor->ne[0]);
    ggml_backend_tensor_get(tensor, output.values.data(), 0, ggml_nbytes(tensor));
  }
  return outputs;
}

bool is_wrong(const char* mode, uint32_t seed, const std::vector<Output>& actual, const std::vector<Output>& expected) {
  double error = 0;
  for (size_t index = 0; index < expected.size(); index++) {
    error = std::max(error, get_max_row_error(actual[index].values, expected[index].values, expected[index].row_length));
  }
  if (error > TOLERANCE)
    printf("seed %u: the %s result differs from the unfused one by %.3g of a row's norm\n", seed, mode, error);
  return error > TOLERANCE;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const uint32_t first_seed = atoi(argv[1]), count = atoi(argv[2]);
  VerificationLog log;
  ggml_log_set(VerificationLog::add_line, &log);
  const ggml_backend_ptr gpu(ggml_backend_vk_init(0)), cpu(ggml_backend_cpu_init());
  ggml_backend_t backends[] = {gpu.get(), cpu.get()};
  ggml_backend_cpu_set_n_threads(cpu.get(), 1);

  int wrong_fused_count = 0, wrong_verified_count = 0, changed_count = 0;
  for (uint32_t seed = first_seed; seed < first_seed + count; seed++) {
    const std::vector<Output> unfused = compute_outputs(backends, seed, Mode::UNFUSED);
    const std::vector<Output> fused = compute_outputs(backends, seed, Mode::FUSED);
    const std::vector<Output> verified = compute_outputs(backends, seed, Mode::VERIFIED);
    wrong_fused_count += is_wrong("fused", seed, fused, unfused);
    wrong_verified_count += is_wrong("verified", seed, verified, unfused);
    if (verified != fused) printf("seed %u: verification changed the result\n", seed);
    changed_count += verified != fused;
  }
  log.print();
  printf(R"({"graphs": %u, "wrong_fused": %d, "wrong_verified": %d, "changed_by_verification": %d, "mismatches": %d})"
         "\n",
         count, wrong_fused_count, wrong_verified_count, changed_count, log.mismatch_count);
}
