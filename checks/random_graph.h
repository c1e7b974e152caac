// A seeded random graph of the operators that are fused, in any order and with odd sizes.
#pragma once

#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "ggml-cpp.h"

class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : generator(seed) {
    token_count = choose({1, 1, 1, 2, 3, 5, 8, 9, 33, 40});
    values = {ggml_scale(nodes.get(), add_input(choose_width(), token_count), 1.5f)};
    for (int step_count = 3 + get_random(6); step_count > 0; step_count--) values.push_back(add_step());

    // Any other value is consumed by a later one, or is left out of the graph.
    const bool is_in_creation_order = get_random(2);
    graph = ggml_new_graph(nodes.get());
    for (ggml_tensor* value : values) {
      if (value == values.back() || get_random(6) == 0) outputs.push_back(value);
      if (is_in_creation_order) ggml_build_forward_expand(graph, value);
    }
    for (ggml_tensor* output : outputs) {
      ggml_set_output(output);
      ggml_build_forward_expand(graph, output);
    }
  }

  void upload_leaves(ggml_backend_t backend) {
    leaf_buffer.reset(ggml_backend_alloc_ctx_tensors(leaves.get(), backend));
    for (const auto& [leaf, get_value] : initializers) {
      // Quantizing is slow, so a large tensor repeats its rows with a period that no tile has.
      const int64_t row_length = leaf->ne[0], distinct_row_count = std::min<int64_t>(ggml_nrows(leaf), 43);
      std::vector<float> floats(distinct_row_count * row_length);
      for (size_t index = 0; index < floats.size(); index++) floats[index] = get_value(index / row_length, index % row_length);
      std::vector<char> bytes(ggml_nbytes(leaf));
      size_t period = ggml_quantize_chunk(leaf->type == GGML_TYPE_I32 ? GGML_TYPE_F32 : leaf->type, floats.data(), bytes.data(),
                                          0, distinct_row_count, row_length, nullptr);
      if (leaf->type == GGML_TYPE_I32) std::ranges::copy(floats, reinterpret_cast<int32_t*>(bytes.data()));
      for (size_t index = period; index < bytes.size(); index++) bytes[index] = bytes[index - period];
      ggml_backend_tensor_set(leaf, bytes.data(), 0, bytes.size());
    }
  }

  ggml_cgraph* graph;
  std::vector<ggml_tensor*> outputs;

 private:
  using Initializer = std::function<float(int64_t row, int64_t column)>;

  size_t get_random(size_t end) { return generator() % end; }
  float get_noise() { return 2.0f * generator() / generator.max() - 1; }

  template <typename T>
  T choose(std::initializer_list<T> choices) {
    return choices.begin()[get_random(choices.size())];
  }

  int64_t choose_width() { return choose({64, 128, 128, 192, 256, 256, 320, 96}); }

  // Mostly the latest, so that patterns follow each other.
  ggml_tensor* choose_value() { return get_random(4) ? values.back() : values[get_random(values.size())]; }

  // A value of the same shape, which may be `tensor` itself, or else a new input.
  ggml_tensor* choose_operand(ggml_tensor* tensor) {
    ggml_tensor* other = get_random(8) ? values[get_random(values.size())] : tensor;
    return ggml_are_same_shape(other, tensor) ? other : add_input(tensor->ne[0], choose<int64_t>({1, tensor->ne[1]}));
  }

  ggml_tensor* add_leaf(ggml_tensor* leaf, Initializer get_value) {
    initializers.emplace_back(leaf, std::move(get_value));
    return leaf;
  }

  ggml_tensor* add_noise(ggml_type type, int64_t ne0, int64_t ne1, int64_t ne2, float amplitude) {
    return add_leaf(ggml_new_tensor_3d(leaves.get(), type, ne0, ne1, ne2),
                    [=, this](auto...) { return amplitude * get_noise(); });
  }

  ggml_tensor* add_input(int64_t width, int64_t row_count) { return add_noise(GGML_TYPE_F32, width, row_count, 1, 1); }

  ggml_type choose_type(int64_t row_length) {
    if (row_length % 32) return GGML_TYPE_F16;
    return choose({GGML_TYPE_F16, GGML_TYPE_Q8_0, row_length % 256 ? GGML_TYPE_Q4_0 : GGML_TYPE_Q4_K});
  }

  // Only a matrix with a weight's name is repacked.
  ggml_tensor* add_matmul(ggml_tensor* input, int64_t row_count, ggml_type type) {
    ggml_tensor* weights = add_noise(type, input->ne[0], row_count, 1, 2.5f / std::sqrt(input->ne[0]));
    return ggml_mul_mat(nodes.get(), ggml_set_name(weights, get_random(8) ? "random.weight" : "random.lora"), input);
  }

  ggml_tensor* add_matmul(ggml_tensor* input, int64_t row_count) {
    return add_matmul(input, row_count, choose_type(input->ne[0]));
  }

  ggml_tensor* add_sum(ggml_tensor* tensor) {
    ggml_tensor* other = choose_operand(tensor);
    const bool is_swapped = ggml_are_same_shape(other, tensor) && get_random(2);
    return ggml_add(nodes.get(), is_swapped ? other : tensor, is_swapped ? tensor : other);
  }

  ggml_tensor* add_norm(ggml_tensor* tensor) {
    ggml_tensor* norm = ggml_rms_norm(nodes.get(), tensor, choose({1e-6f, 0.1f}));
    return ggml_mul(nodes.get(), norm, get_random(3) ? add_input(tensor->ne[0], 1) : choose_operand(tensor));
  }

  ggml_tensor* add_glu(ggml_tensor* input) {
    const int64_t width = choose_width();
    const ggml_type type = choose_type(input->ne[0]);
    ggml_tensor* gate = add_matmul(input, width, type);
    ggml_tensor* up = add_matmul(input, width, get_random(6) ? type : choose_type(input->ne[0]));
    return ggml_glu_split(nodes.get(), gate, up, get_random(6) ? GGML_GLU_OP_SWIGLU : GGML_GLU_OP_GEGLU);
  }

  // The result is [head_size, tokens, heads].
  ggml_tensor* split_heads(ggml_tensor* input, int64_t head_size, int64_t head_count) {
    ggml_tensor* heads =
        ggml_reshape_3d(nodes.get(), add_matmul(input, head_size * head_count), head_size, head_count, token_count);
    if (get_random(3) == 0) heads = ggml_mul(nodes.get(), ggml_rms_norm(nodes.get(), heads, 1e-6f), add_input(head_size, 1));
    if (get_random(3) == 0) {
      ggml_tensor* positions = ggml_new_tensor_1d(leaves.get(), GGML_TYPE_I32, token_count);
      heads =
          ggml_rope(nodes.get(), heads, add_leaf(positions, [](int64_t, int64_t index) { return index + 7.0f; }), head_size, 0);
    }
    return ggml_permute(nodes.get(), heads, 0, 2, 1, 3);
  }

  ggml_tensor* merge_heads(ggml_tensor* heads) {
    return ggml_cont_2d(nodes.get(), ggml_permute(nodes.get(), heads, 0, 2, 1, 3), heads->ne[0] * heads->ne[2], token_count);
  }

  ggml_tensor* add_attention(ggml_tensor* input) {
    const int64_t key_size = choose({64, 64, 64, 128, 128, 80, 96}),
                  value_size = get_random(6) ? key_size : choose({48, 64, 128});
    const int64_t kv_head_count = choose({1, 2, 4}), cell_count = choose({64, 96, 256, 256, 1088, 1088});
    ggml_tensor* queries = split_heads(input, key_size, kv_head_count * choose({1, 1, 2, 3}));
    const ggml_type key_type = key_size % 32 || get_random(5) ? GGML_TYPE_F16 : GGML_TYPE_Q8_0;
    ggml_tensor* keys = ggml_permute(nodes.get(), add_noise(key_type, key_size, kv_head_count, cell_count, 1), 0, 2, 1, 3);
    ggml_tensor* cached_values = add_noise(GGML_TYPE_F16, cell_count, value_size, kv_head_count, 4);

    const int64_t first_visible = choose<int64_t>({0, 0, cell_count / 2}), visible_count = 1 + get_random(cell_count);
    const auto get_mask_value = [=](int64_t token, int64_t cell) {
      return first_visible <= cell && cell < first_visible + visible_count + token ? 0 : -INFINITY;
    };
    ggml_tensor* mask = get_random(12)
                            ? add_leaf(ggml_new_tensor_2d(leaves.get(), GGML_TYPE_F32, cell_count, token_count), get_mask_value)
                            : nullptr;
    ggml_tensor* scores = ggml_mul_mat(nodes.get(), keys, queries);
    ggml_prec_set_acc(scores, GGML_PREC_F32);
    const float max_bias = mask && get_random(12) == 0 ? 8 : 0;
    ggml_tensor* weights = ggml_soft_max_ext(nodes.get(), scores, mask, 2 / std::sqrt(key_size), max_bias);
    if (get_random(12) == 0) ggml_soft_max_add_sinks(weights, add_input(queries->ne[2], 1));
    return merge_heads(ggml_mul_mat(nodes.get(), cached_values, weights));
  }

  // A matrix for each head, as in multi-head latent attention.
  ggml_tensor* add_batched_matmul(ggml_tensor* input) {
    const int64_t matrix_count = choose({1, 2, 4});
    ggml_tensor* heads = split_heads(input, 64, matrix_count * choose({1, 2}));
    ggml_tensor* weights = add_noise(choose_type(64), 64, choose({48, 64, 96}), matrix_count, 0.3f);
    return merge_heads(ggml_mul_mat(nodes.get(), weights, heads));
  }

  ggml_tensor* add_step() {
    ggml_tensor* input = choose_value();
    switch (get_random(14)) {
      case 0:
      case 1:
        return add_matmul(input, choose_width());
      case 2:
        return add_sum(add_matmul(input, get_random(2) ? input->ne[0] : choose_width()));
      case 3:
        return add_sum(input);
      case 4:
      case 5:
        return add_norm(input);
      case 6:
      case 7:
        return add_matmul(add_norm(input), choose_width());
      case 8:
        return add_glu(get_random(2) ? add_norm(input) : input);
      case 9:
      case 10:
        return add_attention(input);
      case 11:
        return add_batched_matmul(input);
      case 12:
        return ggml_mul(nodes.get(), ggml_silu(nodes.get(), input), choose_operand(input));
      default:
        return ggml_reshape_2d(nodes.get(), input, input->ne[0], token_count);
    }
  }

  std::mt19937 generator;
  int64_t token_count;
  ggml_context_ptr leaves{ggml_init({1 << 20, nullptr, true})}, nodes{ggml_init({1 << 20, nullptr, true})};
  ggml_backend_buffer_ptr leaf_buffer;
  std::vector<std::pair<ggml_tensor*, Initializer>> initializers;
  // Each is [width, tokens].
  std::vector<ggml_tensor*> values;
};
