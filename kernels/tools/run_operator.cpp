// run_operator SPIRV_DIRECTORY OPERATOR SHAPE...: computes one operator on the GPU, and compares it with the CPU.
//
// It loads the shaders from files, so that editing one does not rebuild it.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <ranges>

#include "core/registry.h"
#include "ggml-cpu.h"
#include "ggml-vulkan.h"

namespace {

// The self-test's limit for one kernel.
constexpr double TOLERANCE = 0.05;

std::filesystem::path spirv_directory;

const Operator& find_operator(std::span<const std::string> arguments) {
  std::string usage = "the arguments must be one of:";
  for (const Operator* op : get_operators()) {
    const size_t shape_argument_count = std::ranges::count(op->shape_arguments, ' ') + 1;
    if (arguments.size() == 1 + shape_argument_count && arguments[0] == op->name) return *op;
    usage += "\n  " + std::string(op->name) + " " + std::string(op->shape_arguments);
  }
  throw std::invalid_argument(usage);
}

std::vector<float> compute_sums(const Operator& op, std::span<const std::string> shape, ggml_backend_t backend) {
  std::vector<CaseResult> results;
  op.build_shape_graph(shape).compute(ggml_backend_ptr(backend).get(), false, results);
  return std::ranges::to<std::vector>(std::views::join(results.at(0).rows));
}

}  // namespace

std::span<const uint32_t> get_shader_spirv(std::string_view name) {
  static std::map<std::string_view, std::vector<uint32_t>> shaders;
  const std::filesystem::path path = spirv_directory / (std::string(name) + ".comp.spv");
  std::vector<uint32_t>& words = shaders[name];
  words.resize(std::filesystem::file_size(path) / sizeof(uint32_t));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(words.data()), words.size() * sizeof(uint32_t));
  return words;
}

int main(int argc, char** argv) try {
  if (argc < 2) return 2;
  spirv_directory = argv[1];
  const std::vector<std::string> arguments(argv + 2, argv + argc);
  const Operator& op = find_operator(arguments);
  ggml_log_set([](ggml_log_level level, const char* text, void*) { fputs(level >= GGML_LOG_LEVEL_WARN ? text : "", stderr); },
               nullptr);
  const std::vector<float> expected = compute_sums(op, std::span(arguments).subspan(1), ggml_backend_cpu_init());
  const std::vector<float> actual = compute_sums(op, std::span(arguments).subspan(1), ggml_backend_vk_init(0));
  double squared_error = 0, squared_norm = 0;
  for (const auto [actual_sum, expected_sum] : std::views::zip(actual, expected)) {
    squared_error += std::pow(actual_sum - expected_sum, 2);
    squared_norm += std::pow(expected_sum, 2);
  }
  const double error = std::sqrt(squared_error / squared_norm);
  printf("The result differs from the CPU's by %.2f%% of its norm; the tolerance is %.0f%%.\n", 100 * error, 100 * TOLERANCE);
  return error <= TOLERANCE ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << std::endl;
  return 2;
}
