// A MUL_MAT with the nodes that are fused into it, as gemv.comp and the gemm_*.comp shaders compute it.
#pragma once

#include "core/operator.h"
#include "interface.h"

inline constexpr uint32_t MAX_GEMV_COLUMNS = 8;

struct MatMul {
  int node_count;
  const ggml_tensor *weights, *input, *output;
  const ggml_tensor *gate = nullptr, *addend = nullptr;
  // The mask or the softmax weights from which the shader derives what `skip_mode` skips.
  const ggml_tensor* skip_map = nullptr;
  // Whether the node's precision allows activations of 8 bits.
  bool may_quantize_input = false;
  // The output has the layout of the PERMUTE and CONT after the MUL_MAT, not that of its own result.
  bool is_permuted = false;
  MatMulPushConstants push_constants{};
  // The number of inputs over which each matrix is broadcast, apart from the columns.
  uint32_t broadcast_count = 1;
};

// The specialization constants from id 2 on.
struct MatMulSpecialization {
  ggml_type type;
  uint32_t tile_columns, block_size, block_bytes, step_size;
};

struct MatMulKernel {
  Variant variant;
  std::array<uint32_t, 3> workgroup_counts;
};

// What the nodes from `first` on compute, if a kernel can do the same. With `may_fuse`, that includes a following
// ADD, SwiGLU or permutation. It does not read the tensors' addresses.
std::optional<MatMul> match_matmul(const PlanContext& context, int first, bool may_fuse);

// None if llama.cpp's shader would be as fast.
std::optional<MatMulKernel> select_matmul_kernel(const MatMul& matmul, const DeviceInfo& device);

// The dispatch that quantizes the activations, if the kernel reads them packed.
std::optional<Conversion> plan_activation_conversion(const MatMul& matmul, const MatMulKernel& kernel, const DeviceInfo& device);

std::set<Variant> list_matmul_variants(const DeviceInfo& device);
std::unique_ptr<OperatorPlanner> create_matmul_planner(const PlanContext& context);
void build_matmul_test_graphs(const SelfTestConfig& config, KernelSource source, const TestGraphConsumer& consume);
TestGraph build_matmul_shape_graph(std::span<const std::string> arguments);
