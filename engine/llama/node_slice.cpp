#include "node_slice.h"

#include <algorithm>

#include "ggml-backend.h"

namespace {

// Slices are multiples of this many columns, which fill the kernels' tiles.
constexpr int64_t SLICE_GRANULARITY = 32;

uint64_t count_multiplications(const ggml_tensor& node) {
  if (node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID) return ggml_nelements(&node) * node.src[0]->ne[0];
  if (node.op != GGML_OP_FLASH_ATTN_EXT) return 0;
  const ggml_tensor *queries = node.src[0], *keys = node.src[1], *values = node.src[2];
  return ggml_nrows(queries) * keys->ne[1] * (keys->ne[0] + values->ne[0]);
}

// Restricts `tensor` to `count` indices from `first` along `axis`.
void narrow_tensor(ggml_tensor& tensor, int axis, int64_t first, int64_t count) {
  const size_t offset = first * tensor.nb[axis];
  tensor.data = static_cast<char*>(tensor.data) + offset;
  if (tensor.view_src) tensor.view_offs += offset;
  tensor.ne[axis] = count;
  // The back end compares even the strides of unit axes, to choose between reading in place and copying.
  if (tensor.ne[3] > 1) return;
  if (tensor.ne[2] == 1) tensor.nb[2] = tensor.nb[1] * tensor.ne[1];
  tensor.nb[3] = std::max(tensor.nb[1] * tensor.ne[1], tensor.nb[2] * tensor.ne[2]);
}

// The axis of the node's output that runs over tokens.
int get_token_axis(const ggml_tensor& node) { return node.op == GGML_OP_MUL_MAT ? 1 : 2; }

// Fills in the slice of `whole` with tokens [first, first + count) of the batch (i2, i3).
void narrow_node(NodeSlice& slice, const ggml_tensor& original, int64_t i2, int64_t i3, int64_t first, int64_t count) {
  if (original.op == GGML_OP_MUL_MAT) {
    for (const int source : {0, 1}) {
      slice.select_source_batch(source, 3, i3, original.ne[3]);
      slice.select_source_batch(source, 2, i2, original.ne[2]);
    }
    slice.narrow_source(1, 1, first, count);
  } else if (original.op == GGML_OP_MUL_MAT_ID) {
    slice.narrow_source(1, 2, first, count);
    slice.narrow_source(2, 1, first, count);
  } else {
    for (const int source : {0, 1, 2}) slice.select_source_batch(source, 3, i3, original.ne[3]);
    // Unlike keys and values, masks repeat cyclically.
    if (original.src[3]) slice.narrow_source(3, 3, i3 % original.src[3]->ne[3], 1);
    for (const int source : {0, 3}) slice.narrow_source(source, 1, first, count);
  }
  narrow_tensor(slice.node, 3, i3, 1);
  if (original.op == GGML_OP_MUL_MAT) narrow_tensor(slice.node, 2, i2, 1);
  narrow_tensor(slice.node, get_token_axis(original), first, count);
}

bool can_slice(const ggml_tensor& node) {
  // Rows of a mask for each head would not be contiguous.
  if (node.op == GGML_OP_FLASH_ATTN_EXT) return !node.src[3] || node.src[3]->ne[2] == 1;
  // Weights may be repacked, and then only the whole tensor can be addressed.
  const ggml_tensor* matrix = node.src[0];
  const bool is_batched = node.op == GGML_OP_MUL_MAT && matrix->ne[2] * matrix->ne[3] > 1;
  return !is_batched || !ggml_is_quantized(matrix->type) ||
         ggml_backend_buffer_get_usage(matrix->buffer) != GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

}  // namespace

void NodeSlice::narrow_source(int index, int axis, int64_t first, int64_t count) {
  if (!node.src[index] || node.src[index]->ne[axis] == count) return;
  sources[index] = *node.src[index];
  node.src[index] = &sources[index];
  narrow_tensor(sources[index], axis, first, count);
}

void NodeSlice::select_source_batch(int index, int axis, int64_t batch, int64_t batch_count) {
  if (node.src[index]) narrow_source(index, axis, batch * node.src[index]->ne[axis] / batch_count, 1);
}

std::deque<NodeSlice> slice_node(const ggml_tensor& node, uint64_t budget) {
  std::deque<NodeSlice> slices;
  const int64_t token_count = node.ne[get_token_axis(node)];
  const int64_t inner_batch_count = node.op == GGML_OP_MUL_MAT ? node.ne[2] : 1;
  const uint64_t per_token = count_multiplications(node) / (token_count * inner_batch_count * node.ne[3]);
  const int64_t max_token_count = budget / per_token;
  const int64_t slice_size = std::max(SLICE_GRANULARITY, max_token_count - max_token_count % SLICE_GRANULARITY);
  for (int64_t i3 = 0; i3 < node.ne[3]; i3++) {
    for (int64_t i2 = 0; i2 < inner_batch_count; i2++) {
      for (int64_t first = 0; first < token_count; first += slice_size) {
        narrow_node(slices.emplace_back(node), node, i2, i3, first, std::min(slice_size, token_count - first));
      }
    }
  }
  return slices;
}

// Up to twice the budget stays whole, so that a ubatch from fit_ubatch_size keeps its fusions.
// So does a node with few tokens, whose time is spent reading the weights and the KV cache.
bool needs_slicing(const ggml_tensor& node, uint64_t budget) {
  return count_multiplications(node) > 2 * budget && (node.flags & GGML_TENSOR_FLAG_COMPUTE) &&
         node.ne[get_token_axis(node)] > SLICE_GRANULARITY && can_slice(node);
}
