#include "node_slice.h"

#include "ggml-cpp.h"
#include "testing/unit_test.h"

namespace {

struct Fixture {
  ggml_tensor* make_tensor(int64_t ne0, int64_t ne1, int64_t ne2 = 1, ggml_type type = GGML_TYPE_F32) const {
    return ggml_new_tensor_3d(context.get(), type, ne0, ne1, ne2);
  }

  const ggml_context_ptr context{ggml_init({16 << 20, nullptr, false})};
};

ggml_tensor& mark_computed(ggml_tensor* node) {
  node->flags |= GGML_TENSOR_FLAG_COMPUTE;
  return *node;
}

size_t get_offset(const ggml_tensor* slice, const ggml_tensor* original) {
  return static_cast<const char*>(slice->data) - static_cast<const char*>(original->data);
}

}  // namespace

TEST(a_node_is_sliced_above_twice_the_budget_and_32_tokens) {
  const Fixture fixture;
  const auto make_matmul = [&](int64_t token_count) {
    return ggml_mul_mat(fixture.context.get(), fixture.make_tensor(64, 16), fixture.make_tensor(64, token_count));
  };
  CHECK(!needs_slicing(mark_computed(make_matmul(100)), 64 * 16 * 50));
  CHECK(needs_slicing(mark_computed(make_matmul(101)), 64 * 16 * 50));
  CHECK(!needs_slicing(mark_computed(make_matmul(32)), 1));
  CHECK(!needs_slicing(*make_matmul(101), 1));
}

TEST(matmul_slices_are_multiples_of_32_tokens_and_cover_each_batch) {
  const Fixture fixture;
  ggml_tensor *weights = fixture.make_tensor(64, 16, 2), *inputs = fixture.make_tensor(64, 150, 4);
  const ggml_tensor* node = ggml_mul_mat(fixture.context.get(), weights, inputs);
  const auto slices = slice_node(*node, 64 * 16 * 70);
  CHECK(slices.size() == 4 * 3);
  size_t output_offset = 0, input_offset = 0;
  for (size_t index = 0; index < slices.size(); index++) {
    const ggml_tensor& slice = slices[index].node;
    CHECK(slice.ne[1] == (index % 3 == 2 ? 22 : 64) && slice.src[1]->ne[1] == slice.ne[1]);
    CHECK(get_offset(&slice, node) == output_offset && get_offset(slice.src[1], inputs) == input_offset);
    // Two batches of inputs share one of weights.
    CHECK(get_offset(slice.src[0], weights) == index / 6 * weights->nb[2]);
    CHECK(slice.nb[2] == slice.nb[1] * slice.ne[1] && slice.nb[3] == slice.nb[2]);
    output_offset += ggml_nbytes(&slice);
    input_offset += ggml_nbytes(slice.src[1]);
  }
  CHECK(output_offset == ggml_nbytes(node));
}

TEST(attention_slices_narrow_the_queries_and_the_mask_but_not_the_keys) {
  const Fixture fixture;
  ggml_tensor *queries = fixture.make_tensor(64, 70, 4), *keys = fixture.make_tensor(64, 256, 2, GGML_TYPE_F16);
  ggml_tensor* mask = fixture.make_tensor(256, 70, 1, GGML_TYPE_F16);
  const ggml_tensor& node = mark_computed(ggml_flash_attn_ext(fixture.context.get(), queries, keys, keys, mask, 1, 0, 0));
  CHECK(needs_slicing(node, 1));
  const auto slices = slice_node(node, 1);
  CHECK(slices.size() == 3);
  const ggml_tensor& last = slices.back().node;
  CHECK(last.ne[2] == 6 && get_offset(&last, &node) == 64 * node.nb[2]);
  CHECK(last.src[0]->ne[1] == 6 && get_offset(last.src[0], queries) == 64 * queries->nb[1]);
  CHECK(last.src[3]->ne[1] == 6 && get_offset(last.src[3], mask) == 64 * mask->nb[1]);
  CHECK(last.src[1] == keys && last.src[2] == keys);
}

TEST(attention_with_a_mask_for_each_head_is_not_sliced) {
  const Fixture fixture;
  ggml_tensor *keys = fixture.make_tensor(64, 256, 2, GGML_TYPE_F16), *mask = fixture.make_tensor(256, 70, 4, GGML_TYPE_F16);
  ggml_tensor* node = ggml_flash_attn_ext(fixture.context.get(), fixture.make_tensor(64, 70, 4), keys, keys, mask, 1, 0, 0);
  CHECK(!needs_slicing(mark_computed(node), 1));
}
