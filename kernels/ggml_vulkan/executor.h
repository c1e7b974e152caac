// Plans and computes passes over a graph in the Vulkan back end, with custom kernels where they apply.
#pragma once

#include <map>

#include "ggml-backend.h"
#include "verify/executor.h"

class VulkanExecutor : public GraphExecutor {
 public:
  VulkanExecutor(ggml_backend_t backend, const ggml_cgraph* graph) : backend(backend), graph(graph) {}

  std::vector<PlannedDispatch> plan(const GraphPass& pass) override;
  void execute(const GraphPass& pass) override;
  std::vector<char> read(std::span<const ByteRange> ranges) override;
  void write(std::span<const ByteRange> ranges, std::span<const char> bytes) override;
  int64_t get_band_size() const override;
  std::vector<char> read_band(const ggml_tensor* weights, size_t matrix_offset, int64_t band_index) override;

 private:
  ggml_backend_t backend;
  const ggml_cgraph* graph;
  // By the first node of a pass.
  std::map<int, size_t> rms_partials_offsets;
};
