// Matches a MUL_MAT, and the nodes after it that its kernel can compute too.
#include <utility>

#include "matmul.h"
#include "repack/weight_types.h"

namespace {

bool supports_matmul(const ggml_tensor* node) {
  const ggml_tensor* input = node->src[1];
  return supports_weights(node->src[0]) && is_f32(input) && is_f32(node) && !node->src[2] &&
         has_aligned_strides(input, VEC8_BYTES);
}

// In units of `unit_bytes`. A dimension of extent 1 is broadcast, so its stride is 0.
Strides get_strides(const ggml_tensor* tensor, uint32_t broadcast_count, size_t unit_bytes) {
  const auto get_stride = [&](int dimension) {
    return uint32_t(tensor->ne[dimension] > 1 ? tensor->nb[dimension] / unit_bytes : 0);
  };
  return {get_stride(1), get_stride(2), get_stride(2) * broadcast_count};
}

// A bias or a residual.
bool fuse_add(const ggml_cgraph* graph, int first, MatMul& matmul) {
  const int sum_index = skip_views(graph, first + 1);
  const ggml_tensor* sum = get_node_with_op(graph, sum_index, GGML_OP_ADD);
  if (!sum || !is_f32(sum) || !ggml_are_same_shape(sum, matmul.output)) return false;
  const ggml_tensor* addend = sum->src[sum->src[0] == matmul.output];
  const auto can_broadcast = [&](int dimension) {
    return addend->ne[dimension] == sum->ne[dimension] || addend->ne[dimension] == 1;
  };
  if (!std::ranges::contains(sum->src, matmul.output) || !is_f32(addend) || addend->ne[0] != sum->ne[0] || !can_broadcast(1) ||
      !can_broadcast(2)) {
    return false;
  }
  matmul.node_count = sum_index + 1 - first;
  matmul.output = sum;
  matmul.addend = addend;
  return true;
}

// The gate and up projections of a feed-forward layer, and their SwiGLU.
bool fuse_swiglu(const PlanContext& context, int first, MatMul& matmul) {
  const ggml_cgraph* graph = context.graph;
  const int second_index = skip_views(graph, first + 1), glu_index = skip_views(graph, second_index + 1);
  const ggml_tensor* second = get_node_with_op(graph, second_index, GGML_OP_MUL_MAT);
  const ggml_tensor* glu = get_node_with_op(graph, glu_index, GGML_OP_GLU);
  if (!second || !glu || ggml_get_glu_op(glu) != GGML_GLU_OP_SWIGLU || !is_f32(glu)) return false;
  const ggml_tensor *gate = glu->src[0], *up = glu->src[1], *second_weights = second->src[0];
  const bool reads_both = std::minmax(gate, up) == std::minmax(matmul.output, second),
             is_swapped = ggml_get_op_params_i32(glu, 1);
  const bool has_same_layout = ggml_are_same_layout(second_weights, matmul.weights) &&
                               context.get_interleaved_row_count(second_weights) == matmul.push_constants.interleaved_row_count;
  if (!reads_both || is_swapped || !supports_matmul(second) || !is_intermediate(graph, second_index) ||
      second->src[1] != matmul.input || !has_same_layout || ggml_nrows(glu) > MAX_GEMV_COLUMNS) {
    return false;
  }
  matmul.node_count = glu_index + 1 - first;
  matmul.output = glu;
  matmul.weights = up->src[0];
  matmul.gate = gate->src[0];
  return true;
}

// Attention's result is copied to make the heads of each token contiguous. Storing it in that order costs nothing.
bool fuse_permute_cont(const ggml_cgraph* graph, int first, MatMul& matmul) {
  const ggml_tensor *result = matmul.output, *copy = match_permute_cont(graph, first);
  if (!copy) return false;
  matmul.node_count = 3;
  matmul.output = copy;
  const uint32_t head_size = result->ne[0];
  matmul.push_constants.output_strides = {uint32_t(head_size * result->ne[2]), head_size, head_size * matmul.broadcast_count};
  return true;
}

// In attention: scores that the next softmax masks, or weights that the previous one made zero.
void match_skip_map(const PlanContext& context, int first, MatMul& matmul) {
  const ggml_cgraph* graph = context.graph;
  const ggml_tensor* softmax = get_node_with_op(graph, skip_views(graph, first + 1), GGML_OP_SOFT_MAX);
  const ggml_tensor* mask = softmax && softmax->src[0] == graph->nodes[first] ? softmax->src[1] : nullptr;
  // The mask must be a leaf, since the back end would place no barrier after a node that computes it.
  if (mask && mask->op == GGML_OP_NONE && is_f32(mask) && mask->ne[2] == 1 && mask->ne[0] % context.device.arch.wave_size == 0) {
    matmul.push_constants.skip_mode = SKIP_MASKED_ROWS;
    matmul.skip_map = mask;
  } else if (matmul.input->op == GGML_OP_SOFT_MAX) {
    matmul.push_constants.skip_mode = SKIP_TRAILING_ZEROS;
    matmul.skip_map = matmul.input;
  }
}

}  // namespace

std::optional<MatMul> match_matmul(const PlanContext& context, int first, bool may_fuse) {
  const ggml_cgraph* graph = context.graph;
  const ggml_tensor* node = get_node_with_op(graph, first, GGML_OP_MUL_MAT);
  if (!node || !supports_matmul(node)) return std::nullopt;
  const ggml_tensor* weights = node->src[0];
  const ggml_prec precision = ggml_prec_get_src(node, 1);
  MatMul matmul{.node_count = 1,
                .weights = weights,
                .input = node->src[1],
                .output = node,
                .may_quantize_input = precision == GGML_PREC_UNDEFINED || precision >= GGML_PREC_Q8,
                .broadcast_count = uint32_t(node->ne[2] / weights->ne[2])};
  MatMulPushConstants& constants = matmul.push_constants;
  constants.row_count = weights->ne[1];
  constants.row_length = weights->ne[0];
  constants.column_count = node->ne[1];
  constants.row_bytes = weights->nb[1];
  constants.matrix_bytes = weights->nb[2];
  constants.interleaved_row_count = context.get_interleaved_row_count(weights);
  constants.byte_ones = 0x01010101;

  if (may_fuse && is_intermediate(graph, first)) {
    matmul.is_permuted = fuse_permute_cont(graph, first, matmul);
    if (!matmul.is_permuted && !fuse_swiglu(context, first, matmul)) fuse_add(graph, first, matmul);
    if (!matmul.addend) match_skip_map(context, first, matmul);
  }

  constants.input_strides = get_strides(matmul.input, matmul.broadcast_count, VEC8_BYTES);
  if (!matmul.is_permuted) constants.output_strides = get_strides(matmul.output, matmul.broadcast_count, sizeof(float));
  if (const ggml_tensor* addends = matmul.addend ? matmul.addend : matmul.skip_map) {
    constants.addend_strides = get_strides(addends, matmul.broadcast_count, sizeof(float));
  }
  constants.is_gated = matmul.gate != nullptr;
  constants.has_addend = matmul.addend != nullptr;
  // Weights are dequantized once for all columns, so the larger of the token and head counts becomes the columns.
  if (matmul.broadcast_count > constants.column_count) {
    std::swap(matmul.broadcast_count, constants.column_count);
    for (Strides* strides : {&constants.input_strides, &constants.output_strides, &constants.addend_strides}) {
      std::swap(strides->column, strides->broadcast);
    }
  }
  return matmul;
}
