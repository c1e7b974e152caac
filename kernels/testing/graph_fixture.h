// A graph with addresses but no memory, for testing matchers and planners.
#pragma once

#include "core/graph.h"
#include "core/registry.h"

struct GraphFixture {
  ggml_context_ptr owner{ggml_init({1 << 20, nullptr, true})};
  ggml_context* context = owner.get();
  ggml_cgraph* graph = ggml_new_graph(context);
  // A base PS4 under Mesa 25.2 and ACO.
  DeviceInfo device = {.arch = *find_arch("RADV KAVERI)"),
                       .compute_unit_count = 18,
                       .force_custom_kernels = false,
                       .has_mad_i24 = true,
                       .uses_llvm = false,
                       .max_workgroup_size = 1024};
  DisabledOptimizations disabled;

  ggml_tensor* add_input(int64_t length, int64_t token_count = 1) {
    return ggml_new_tensor_2d(context, GGML_TYPE_F32, length, token_count);
  }

  // With interleaved weights.
  ggml_tensor* add_matmul(ggml_tensor* input, int64_t row_count, ggml_type type = GGML_TYPE_Q4_K) {
    return ggml_mul_mat(context, ggml_set_name(ggml_new_tensor_2d(context, type, input->ne[0], row_count), "test.weight"), input);
  }

  ggml_tensor* add_norm(ggml_tensor* input) {
    return ggml_mul(context, ggml_rms_norm(context, input, 1e-6f), add_input(input->ne[0]));
  }

  // Eight heads, as llama.cpp builds them without flash attention.
  ggml_tensor* add_attention(int64_t head_size, int64_t cell_count, int64_t token_count, ggml_type key_type = GGML_TYPE_F16) {
    constexpr int64_t HEAD_COUNT = 8;
    ggml_tensor* queries = ggml_new_tensor_3d(context, GGML_TYPE_F32, head_size, HEAD_COUNT, token_count);
    ggml_tensor* keys = ggml_new_tensor_3d(context, key_type, head_size, cell_count, HEAD_COUNT);
    ggml_tensor* values = ggml_new_tensor_3d(context, GGML_TYPE_F16, cell_count, head_size, HEAD_COUNT);
    ggml_tensor* scores = ggml_mul_mat(context, keys, ggml_permute(context, queries, 0, 2, 1, 3));
    ggml_tensor* result =
        ggml_mul_mat(context, values, ggml_soft_max_ext(context, scores, add_input(cell_count, token_count), 1, 0));
    return ggml_cont_2d(context, ggml_permute(context, result, 0, 2, 1, 3), head_size * HEAD_COUNT, token_count);
  }

  // Adds the nodes of `outputs` to the graph, and gives each tensor an address range of its own.
  void allocate(std::initializer_list<ggml_tensor*> outputs) {
    for (ggml_tensor* output : outputs) ggml_build_forward_expand(graph, output);
    uintptr_t address = 0x1000;
    for (ggml_tensor* tensor = ggml_get_first_tensor(context); tensor; tensor = ggml_get_next_tensor(context, tensor)) {
      tensor->data = reinterpret_cast<void*>(tensor->view_src ? get_address(tensor->view_src) + tensor->view_offs : address);
      address += GGML_PAD(ggml_nbytes(tensor), 256);
    }
  }

  // The fused ops, in the order of the nodes.
  std::vector<FusedOp> plan() const {
    const auto get_interleaved_row_count = [](const ggml_tensor* tensor) {
      return uint32_t(is_model_weight(tensor) ? tensor->ne[1] / 64 * 64 : 0);
    };
    GraphPlanner planner({graph, device, true, disabled, get_interleaved_row_count});
    std::vector<FusedOp> fused_ops;
    for (int index = 0; index < graph->n_nodes;) {
      const std::optional<FusedOp> fused = planner.plan(index);
      if (fused) fused_ops.push_back(*fused);
      index += fused ? fused->node_count : 1;
    }
    return fused_ops;
  }

  // The names of the fused ops, separated by spaces.
  std::string describe_plan() const {
    std::string names;
    for (const FusedOp& fused : plan()) names += (names.empty() ? "" : " ") + std::string(fused.name);
    return names;
  }
};

template <typename PushConstants>
PushConstants get_push_constants(const Dispatch& dispatch) {
  PushConstants constants;
  memcpy(&constants, dispatch.push_constants.data(), sizeof(constants));
  return constants;
}
