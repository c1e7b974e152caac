// layouts SEED MATRICES: after any sequence of operations, a matrix's bytes and matmul results must match the CPU
// back end's.
//
// Each matrix has a random type and shape, and goes through the same random steps on both back ends.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "ggml-cpp.h"
#include "ggml-cpu.h"
#include "ggml-impl.h"
#include "ggml-vulkan.h"
#include "ggml_vulkan/repacked_weights.h"
#include "repack/weight_types.h"
#include "core/settings.h"

namespace {

constexpr int STEP_COUNT = 6;
// Normalized mean squared error, as in test-backend-ops. The CPU quantizes its activations.
constexpr int64_t BAND_ROW_COUNT = 64;
// Of the squared error to the squared result, as in test-backend-ops. The CPU rounds its inputs.
constexpr double MAX_NMSE = 5e-4;

std::mt19937 generator;
// The steps so far, for the failure message.
std::string history;

size_t get_random(size_t end) { return generator() % end; }

template <typename T>
T choose(std::initializer_list<T> choices) {
  return choices.begin()[get_random(choices.size())];
}

void require(bool condition, const char* expectation) {
  if (condition) return;
  printf("check failed: %s, after %s\n", expectation, history.c_str());
  exit(1);
}

std::vector<float> generate_noise(size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = 2.0f * generator() / generator.max() - 1;
  return values;
}

// Quantizing is slow, so the rows are assembled from a few blocks.
std::vector<char> generate_weights(const ggml_tensor* matrix) {
  constexpr size_t BLOCKS = 37;
  const size_t weights = get_block_size(matrix->type), block_bytes = ggml_row_size(matrix->type, weights);
  std::vector<char> blocks(BLOCKS * block_bytes), bytes;
  ggml_quantize_chunk(matrix->type, generate_noise(BLOCKS * weights).data(), blocks.data(), 0, BLOCKS, weights, nullptr);
  while (bytes.size() < ggml_nbytes(matrix)) {
    const auto block = blocks.begin() + get_random(BLOCKS) * block_bytes;
    bytes.insert(bytes.end(), block, block + block_bytes);
  }
  return bytes;
}

struct Shape {
  ggml_type type;
  int64_t row_length, rows, columns;
};

// The same tensors and graphs on one back end.
struct BackendState {
  ggml_backend_t backend;
  ggml_context_ptr tensors{ggml_init({1 << 20, nullptr, true})};
  ggml_backend_buffer_ptr buffer;
  ggml_tensor *matrix, *gate, *input, *row_indices;
  ggml_cgraph *matmul, *gated, *partial_matmul, *matmul_and_rows;

  ggml_cgraph* build_graph(std::initializer_list<ggml_tensor*> results) {
    ggml_cgraph* graph = ggml_new_graph_custom(tensors.get(), 16, false);
    for (ggml_tensor* result : results) {
      ggml_set_output(result);
      ggml_build_forward_expand(graph, result);
    }
    // Only a graph with a uid is replayed.
    graph->uid = ggml_graph_next_uid();
    return graph;
  }

  BackendState(ggml_backend_t backend, const Shape& shape) : backend(backend) {
    ggml_context* context = tensors.get();
    matrix = ggml_set_name(ggml_new_tensor_2d(context, shape.type, shape.row_length, shape.rows), "up.weight");
    gate = ggml_set_name(ggml_dup_tensor(context, matrix), "gate.weight");
    input = ggml_new_tensor_2d(context, GGML_TYPE_F32, shape.row_length, shape.columns);
    row_indices = ggml_new_tensor_1d(context, GGML_TYPE_I32, 2);
    const auto multiply_input = [&](ggml_tensor* weights) { return ggml_mul_mat(context, weights, input); };
    matmul = build_graph({multiply_input(matrix)});
    gated = build_graph({ggml_swiglu_split(context, multiply_input(gate), multiply_input(matrix))});
    partial_matmul =
        build_graph({multiply_input(ggml_view_2d(context, matrix, shape.row_length, 30, matrix->nb[1], 32 * matrix->nb[1]))});
    matmul_and_rows = build_graph({multiply_input(matrix), ggml_get_rows(context, matrix, row_indices)});
    buffer.reset(ggml_backend_alloc_ctx_tensors(context, backend));
  }
};

template <typename T>
std::vector<T> read_tensor(const ggml_tensor* tensor) {
  std::vector<T> values(ggml_nbytes(tensor) / sizeof(T));
  ggml_backend_tensor_get(tensor, values.data(), 0, ggml_nbytes(tensor));
  return values;
}

struct Trial {
  BackendState gpu, cpu;

  void write(ggml_tensor* BackendState::* tensor, const void* data, size_t offset, size_t size) {
    for (BackendState* state : {&gpu, &cpu})
      ggml_backend_tensor_set(state->*tensor, static_cast<const char*>(data) + offset, offset, size);
  }

  bool is_interleaved() const {
    return get_interleaved_row_count(gpu.matrix) == gpu.matrix->ne[1] / BAND_ROW_COUNT * BAND_ROW_COUNT;
  }

  // As llama.cpp does: whole, or in parts that are not aligned to rows.
  void upload(ggml_tensor* BackendState::* tensor) {
    const std::vector<char> bytes = generate_weights(cpu.*tensor);
    const size_t part_size = get_random(2) ? bytes.size() : bytes.size() / 8 + get_random(bytes.size() / 2);
    history += ", upload by " + std::to_string(part_size);
    for (size_t offset = 0; offset < bytes.size(); offset += part_size) {
      for (BackendState* state : {&gpu, &cpu}) {
        ggml_backend_tensor_set_async(state->backend, state->*tensor, &bytes[offset], offset,
                                      std::min(part_size, bytes.size() - offset));
      }
    }
    ggml_backend_synchronize(gpu.backend);
    require(tensor != &BackendState::matrix || is_interleaved(), "an uploaded matrix is interleaved");
  }

  void compare_results(const ggml_tensor* actual_tensor, const ggml_tensor* expected_tensor) {
    const std::vector<float> actual = read_tensor<float>(actual_tensor), expected = read_tensor<float>(expected_tensor);
    double error = 0, size = 0;
    for (size_t n = 0; n < actual.size(); n++) {
      error += std::pow(actual[n] - expected[n], 2);
      size += std::pow(expected[n], 2);
    }
    // SwiGLU multiplies two errors.
    require(error <= size * MAX_NMSE * (actual_tensor->op == GGML_OP_GLU ? 4 : 1), "the result matches the CPU's");
  }

  void compute(const char* name, ggml_cgraph* BackendState::* graph, int repeat_count = 1) {
    history += std::string(", ") + name;
    while (repeat_count--) {
      write(&BackendState::input, generate_noise(ggml_nelements(cpu.input)).data(), 0, ggml_nbytes(cpu.input));
      const int32_t row_indices[] = {int32_t(get_random(BAND_ROW_COUNT)), int32_t(get_random(cpu.matrix->ne[1]))};
      write(&BackendState::row_indices, row_indices, 0, sizeof(row_indices));
      for (BackendState* state : {&gpu, &cpu}) ggml_backend_graph_compute(state->backend, state->*graph);
      for (int n = 0; n < (cpu.*graph)->n_nodes; n++) {
        const ggml_tensor* expected = (cpu.*graph)->nodes[n];
        if (expected->flags & GGML_TENSOR_FLAG_OUTPUT) compare_results((gpu.*graph)->nodes[n], expected);
      }
    }
  }

  void copy_from_gate(bool is_async) {
    history += is_async ? ", queued copy" : ", copy";
    for (BackendState* state : {&gpu, &cpu}) {
      is_async ? ggml_backend_tensor_copy_async(state->backend, state->backend, state->gate, state->matrix)
               : ggml_backend_tensor_copy(state->gate, state->matrix);
      ggml_backend_synchronize(state->backend);
    }
  }

  // In whole pairs of rows, so that scales stay finite and a memset ends on a word boundary.
  void change_rows(const char* name, size_t first_pair, auto change) {
    const size_t pair_bytes = 2 * cpu.matrix->nb[1], pairs = 1 + get_random(cpu.matrix->ne[1] / 2 - first_pair);
    history += std::string(", ") + name + " " + std::to_string(2 * pairs) + " rows from " + std::to_string(2 * first_pair);
    change(first_pair * pair_bytes, pairs * pair_bytes);
  }

  void compare_bytes() {
    history += ", read";
    require(read_tensor<char>(gpu.matrix) == read_tensor<char>(cpu.matrix), "the bytes match the CPU's");
  }

  void run_random_step() {
    const auto overwrite = [&](size_t offset, size_t size) {
      write(&BackendState::matrix, generate_weights(cpu.matrix).data(), offset, size);
    };
    const auto zero = [&](size_t offset, size_t size) {
      for (BackendState* state : {&gpu, &cpu}) ggml_backend_tensor_memset(state->matrix, 0, offset, size);
    };
    switch (get_random(12)) {
      case 0:
        return compute("gate", &BackendState::gated);
      case 1:
        return compute("matmul of a view", &BackendState::partial_matmul);
      case 2:
        return compute("rows", &BackendState::matmul_and_rows);
      case 3: {
        const ScopedKernelSelection upstream(KernelSelection::UPSTREAM);
        // Not `matmul`, whose recording would be replayed.
        return compute("upstream's", &BackendState::gated);
      }
      case 4:
        return change_rows("write", 0, overwrite);
      case 5:
        return change_rows("write", get_random(BAND_ROW_COUNT / 2), overwrite);
      case 6:
        return change_rows("zero", get_random(BAND_ROW_COUNT / 2), zero);
      case 7:
        return copy_from_gate(get_random(2));
      case 8:
        return compare_bytes();
      case 9:
        return upload(&BackendState::gate);
      default:
        return upload(&BackendState::matrix);
    }
  }

  void run() {
    upload(&BackendState::gate);
    upload(&BackendState::matrix);
    // The third is replayed. Later ones would be too, if a change of layout did not invalidate the recording.
    compute("matmul", &BackendState::matmul, 3);
    compute("gate", &BackendState::gated);
    require(is_interleaved(), "matmuls leave the matrix interleaved");
    for (int step = 0; step < STEP_COUNT; step++) {
      run_random_step();
      compute("matmul", &BackendState::matmul);
    }
    compare_bytes();
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  generator.seed(atoi(argv[1]));
  const int matrix_count = atoi(argv[2]);
  ggml_log_set([](ggml_log_level level, const char* text, void*) { fputs(level >= GGML_LOG_LEVEL_WARN ? text : "", stderr); },
               nullptr);
  const ggml_backend_ptr gpu(ggml_backend_vk_init(0)), cpu(ggml_backend_cpu_init());
  ggml_backend_cpu_set_n_threads(cpu.get(), 1);
  for (int index = 0; index < matrix_count; index++) {
    const ggml_type type = WEIGHT_TYPES[index % std::size(WEIGHT_TYPES)];
    // Each type is tested with one column, a few, and a prompt's in turn.
    const int64_t columns[] = {1, 2 + int64_t(get_random(12)), 33 + int64_t(get_random(32))};
    const Shape shape = {.type = type,
                         .row_length = std::max<int64_t>(ggml_blck_size(type), MIN_STEP_SIZE) * choose({1, 2, 3, 5}),
                         .rows = choose({64, 65, 128, 191, 321}),
                         .columns = columns[index / std::size(WEIGHT_TYPES) % std::size(columns)]};
    history = std::string(ggml_type_name(type)) + " " + std::to_string(shape.rows) + " x " + std::to_string(shape.row_length) +
              " x " + std::to_string(shape.columns);
    Trial{{gpu.get(), shape}, {cpu.get(), shape}}.run();
  }
  printf("For %d random matrices, read-back bytes and matmul results match the CPU back end through %d random steps each\n",
         matrix_count, STEP_COUNT);
}
