// Turns matched matmuls into dispatches, where the aliasing of their tensors allows it.
#include "core/graph.h"
#include "matmul.h"

namespace {

// Vulkan's guaranteed maxComputeWorkGroupCount.
constexpr uint32_t MAX_WORKGROUP_COUNT = 65535;
// RMS_NORM and MUL.
constexpr int NORM_NODE_COUNT = 2;

// An RMS norm with no dispatch of its own. The matmul before it writes partial sums of squares into the memory of
// `squares`, and writes `weighted` without the norm's scale. The matmuls that read it apply the scale.
struct SplitNorm {
  const ggml_tensor *squares, *weighted;
  // The index after the last node of those matmuls.
  int consumers_end;
};

// Both matrices of a SwiGLU share one binding.
Binding get_weights_binding(const MatMul& matmul) {
  const auto [first, last] = std::ranges::minmax({matmul.weights, matmul.gate ? matmul.gate : matmul.weights}, {}, get_address);
  return {first, last};
}

bool has_valid_aliasing(const MatMul& matmul) {
  const auto& [weights, gate, input, output, addend] =
      std::tie(matmul.weights, matmul.gate, matmul.input, matmul.output, matmul.addend);
  const Binding matrices = get_weights_binding(matmul);
  if (!are_word_aligned({weights, gate, input, output, addend, matmul.skip_map}) ||
      matrices.first->buffer != matrices.last->buffer ||
      get_address(matrices.last) - get_address(matrices.first) + ggml_nbytes(weights) >= INT32_MAX) {
    return false;
  }
  // The output of a later node may reuse the memory of an earlier node's input. Only an in-place ADD is safe.
  const bool adds_in_place = addend && addend->data == output->data && ggml_are_same_layout(addend, output);
  return !overlaps_any(output, {weights, gate, input, adds_in_place ? nullptr : addend});
}

bool has_valid_aliasing(const SplitNorm& norm, const MatMul& matmul) {
  const ggml_tensor* norm_weights = norm.weighted->src[1];
  const auto is_disjoint = [&](const ggml_tensor* tensor) {
    return !overlaps_any(tensor, {matmul.weights, matmul.input, matmul.output, matmul.addend, norm_weights});
  };
  // The dispatch that writes the matmul's output also reads the norm's weights, so they cannot be that output.
  return is_disjoint(norm.squares) && is_disjoint(norm.weighted) && !overlaps_any(norm.squares, {norm.weighted}) &&
         !overlaps_any(matmul.output, {norm_weights});
}

std::optional<SplitNorm> match_norm(const ggml_cgraph* graph, int index, const ggml_tensor* source) {
  const ggml_tensor *norm = get_node_with_op(graph, index, GGML_OP_RMS_NORM),
                    *weighted = get_node_with_op(graph, index + 1, GGML_OP_MUL);
  if (!norm || !weighted || norm->src[0] != source || weighted->src[0] != norm) return std::nullopt;
  const ggml_tensor* weights = weighted->src[1];
  const auto is_f32_matrix = [](const ggml_tensor* tensor) {
    return is_f32(tensor) && ggml_is_contiguous(tensor) && tensor->ne[2] == 1;
  };
  const bool is_match = std::ranges::all_of(std::array{source, norm, weighted, weights}, is_f32_matrix) &&
                        ggml_nelements(weights) == source->ne[0] && source->ne[1] <= MAX_GEMV_COLUMNS &&
                        is_intermediate(graph, index) && !is_output(weighted);
  return is_match ? std::optional(SplitNorm{norm, weighted, index + NORM_NODE_COUNT}) : std::nullopt;
}

const char* get_fusion_name(const MatMul& matmul) {
  if (matmul.gate) return "MUL_MAT_SWIGLU";
  if (matmul.addend) return "MUL_MAT_BIAS";
  if (matmul.is_permuted) return "MUL_MAT_PERMUTE_CONT";
  return matmul.skip_map ? "MUL_MAT_MASK_SKIP" : "MUL_MAT";
}

class MatMulPlanner : public OperatorPlanner {
 public:
  explicit MatMulPlanner(const PlanContext& context) : context(context), graph(context.graph) {}

  std::vector<Lifetime> get_lifetimes(int first) const override {
    const std::optional<Candidate> candidate = find_candidate(first, Allocation::PENDING);
    if (!candidate) return {};
    const MatMul& matmul = candidate->matmul;
    const std::optional<SplitNorm> norm = find_split_norm(first, matmul, Allocation::PENDING);
    if (matmul.node_count == 1 && !norm) return {};
    const ggml_tensor* last = norm ? norm->weighted : matmul.output;
    std::vector<Lifetime> lifetimes = {{matmul.input, last}};
    if (norm) {
      lifetimes.push_back({matmul.output, last});
      lifetimes.push_back({norm->squares, graph->nodes[norm->consumers_end - 1]});
      if (matmul.addend) lifetimes.push_back({matmul.addend, last});
    }
    return lifetimes;
  }

  std::optional<FusedOp> plan(int first) override {
    std::optional<Candidate> candidate = find_candidate(first, Allocation::DONE);
    if (!candidate) return std::nullopt;
    auto& [matmul, kernel] = *candidate;
    const bool is_fused = matmul.node_count > 1 || matmul.skip_map;
    FusedOp fused{get_fusion_name(matmul), is_fused ? Optimization::FUSION : Optimization::CUSTOM_KERNEL, matmul.node_count};
    MatMulPushConstants& constants = matmul.push_constants;
    // Masked scores are left zero, which is right only after the softmax.
    if (constants.skip_mode == SKIP_MASKED_ROWS) fused.dependent_end = skip_views(graph, first + 1) + 1;

    const Binding matrices = get_weights_binding(matmul);
    constants.weights_offset = get_address(matmul.weights) - get_address(matrices.first);
    if (matmul.gate) constants.gate_offset = get_address(matmul.gate) - get_address(matrices.first);
    Dispatch::Bindings bindings = {matrices, matmul.input, matmul.output, matmul.skip_map ? matmul.skip_map : matmul.addend};

    if (pending_norm && pending_norm->weighted == matmul.input) {
      constants.applies_norm = true;
      constants.epsilon = ggml_get_op_params_f32(pending_norm->squares, 0);
      bindings[INPUT_SQUARES_BINDING] = pending_norm->squares;
      fused.extra_inputs = {pending_norm->squares};
    } else if (const std::optional<SplitNorm> norm = find_split_norm(first, matmul, Allocation::DONE)) {
      pending_norm = norm;
      constants.writes_norm_partials = true;
      bindings[NORM_WEIGHTS_BINDING] = norm->weighted->src[1];
      bindings[WEIGHTED_BINDING] = norm->weighted;
      bindings[OUTPUT_SQUARES_BINDING] = norm->squares;
      fused.name = "MUL_MAT_SPLIT_RMS_NORM";
      fused.optimization = Optimization::NORM_SPLIT;
      fused.node_count += NORM_NODE_COUNT;
      fused.extra_outputs = {matmul.output, norm->squares};
      fused.dependent_end = norm->consumers_end;
    }
    fused.conversion = plan_activation_conversion(matmul, kernel, context.device);
    if (fused.conversion) bindings[INPUTS_BINDING] = Binding::get_conversion_buffer();
    if (constants.interleaved_row_count > 0) fused.interleaved_inputs = {matmul.weights, matmul.gate};
    fused.dispatches.emplace_back(kernel.variant, kernel.workgroup_counts, bindings, constants);
    return fused;
  }

 private:
  enum class Allocation { PENDING, DONE };

  struct Candidate {
    MatMul matmul;
    MatMulKernel kernel;
  };

  // The fused matmul if it is valid, and otherwise the single node.
  std::optional<Candidate> find_candidate(int first, Allocation allocation) const {
    if (!context.allows(first, Optimization::CUSTOM_KERNEL)) return std::nullopt;
    for (const bool may_fuse : {context.allows(first, Optimization::FUSION), false}) {
      const std::optional<MatMul> matmul = match_matmul(context, first, may_fuse);
      const std::optional<MatMulKernel> kernel = matmul ? select_matmul_kernel(*matmul, context.device) : std::nullopt;
      if (!kernel || matmul->node_count + NORM_NODE_COUNT > MAX_FUSED_NODES) continue;
      if (std::ranges::max(kernel->workgroup_counts) > MAX_WORKGROUP_COUNT) continue;
      if (allocation == Allocation::PENDING || has_valid_aliasing(*matmul)) return Candidate{*matmul, *kernel};
    }
    return std::nullopt;
  }

  // The norm right after `matmul`, if all its consumers follow it and are custom matmuls.
  std::optional<SplitNorm> find_split_norm(int first, const MatMul& matmul, Allocation allocation) const {
    const int norm_index = first + matmul.node_count;
    std::optional<SplitNorm> norm = match_norm(graph, norm_index, matmul.output);
    if (!norm || !context.allows(first, Optimization::NORM_SPLIT) || matmul.gate) return std::nullopt;
    // The shader treats a column of the matmul as a row of the norm, but a permuted row spans several matrices.
    if (matmul.is_permuted) return std::nullopt;
    if (allocation == Allocation::DONE && !has_valid_aliasing(*norm, matmul)) return std::nullopt;

    int use_count = ggml_node_get_use_count(graph, norm_index + 1);
    if (use_count == 0) return std::nullopt;
    while (use_count > 0) {
      const int consumer_index = skip_views(graph, norm->consumers_end);
      const std::optional<Candidate> candidate = find_candidate(consumer_index, allocation);
      if (!candidate) return std::nullopt;
      const MatMul& consumer = candidate->matmul;
      if (consumer.input != norm->weighted || consumer.addend == norm->weighted) return std::nullopt;
      if (allocation == Allocation::DONE && overlaps_any(consumer.output, {norm->squares})) return std::nullopt;
      use_count -= consumer.gate ? 2 : 1;
      norm->consumers_end = consumer_index + consumer.node_count;
    }
    return norm;
  }

  const PlanContext& context;
  const ggml_cgraph* graph;
  // The last norm that was split, whose consumers must apply its scale.
  std::optional<SplitNorm> pending_norm;
};

}  // namespace

std::unique_ptr<OperatorPlanner> create_matmul_planner(const PlanContext& context) {
  return std::make_unique<MatMulPlanner>(context);
}
