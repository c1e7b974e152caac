#include "matmul_reference.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/fused_op.h"

namespace {

constexpr int64_t MAX_SAMPLED_COLUMNS = 8, MAX_SAMPLED_BANDS = 3;
// Activations are quantized in blocks of this size, with a step that follows the block's largest value.
constexpr int64_t BLOCK_SIZE = 32;
// Of `Dot::squared_scale`'s root, which bounds the rounding error even where the terms cancel.
constexpr double QUANTIZED_TOLERANCE = 0.02, FLOAT_TOLERANCE = 0.001;

struct Dot {
  double value = 0;
  // The sum over blocks of the weights' squares times the square of the largest activation.
  double squared_scale = 0;
};

// The values, and one statistic for each block.
struct BlockedVector {
  std::vector<float> values, squares;

  BlockedVector(std::vector<float> given, auto combine) : values(std::move(given)) {
    for (auto block = values.begin(); block != values.end(); block += BLOCK_SIZE) {
      squares.push_back(
          std::transform_reduce(block, block + BLOCK_SIZE, 0.0f, combine, [](float value) { return value * value; }));
    }
  }
};

Dot compute_dot(const BlockedVector& weights, int64_t row, const BlockedVector& activations) {
  Dot dot;
  const size_t block_count = activations.squares.size();
  for (size_t block = 0; block < block_count; block++) {
    const float *left = &weights.values[(row * block_count + block) * BLOCK_SIZE],
                *right = &activations.values[block * BLOCK_SIZE];
    dot.value += std::transform_reduce(left, left + BLOCK_SIZE, right, 0.0f);
    dot.squared_scale += double(weights.squares[row * block_count + block]) * activations.squares[block];
  }
  return dot;
}

// In the order of `sample_matmul_results`. Columns are numbered through all the matrices of a batch.
std::vector<std::pair<int64_t, int64_t>> sample_bands_and_columns(const ggml_tensor* node, int64_t band_size) {
  std::vector<std::pair<int64_t, int64_t>> samples;
  for (const int64_t band : sample_indices(ceil_div(node->ne[0], band_size), MAX_SAMPLED_BANDS)) {
    for (const int64_t column : sample_indices(ggml_nrows(node), MAX_SAMPLED_COLUMNS)) samples.emplace_back(band, column);
  }
  return samples;
}

}  // namespace

std::vector<ByteRange> sample_matmul_results(const ggml_tensor* node, int64_t band_size) {
  std::vector<ByteRange> ranges;
  for (const auto& [band, column] : sample_bands_and_columns(node, band_size)) {
    const int64_t first_row = band * band_size, row_count = std::min<int64_t>(band_size, node->ne[0] - first_row);
    ranges.push_back({node, get_row_offset(node, column) + first_row * sizeof(float), row_count * sizeof(float)});
  }
  return ranges;
}

Comparison compare_matmul_with_cpu(GraphExecutor& executor, const ggml_tensor* node, bool quantizes_activations) {
  const ggml_tensor *weights = node->src[0], *input = node->src[1];
  const int64_t band_size = executor.get_band_size();
  const std::vector<float> results = convert_to_floats(GGML_TYPE_F32, executor.read(sample_matmul_results(node, band_size)));

  struct Column {
    BlockedVector activations;
    double squared_error = 0, squared_scale = 0;
  };
  std::map<int64_t, Column> columns;
  for (const int64_t column : sample_indices(ggml_nrows(node), MAX_SAMPLED_COLUMNS)) {
    const ByteRange range = {input, get_row_offset(input, column), input->ne[0] * sizeof(float)};
    columns.emplace(column, BlockedVector(convert_to_floats(GGML_TYPE_F32, executor.read({&range, 1})), std::ranges::max));
  }

  std::optional<BlockedVector> rows;
  std::pair<int64_t, size_t> loaded_rows;
  auto actual = results.begin();
  for (const auto& [band, column_index] : sample_bands_and_columns(node, band_size)) {
    const size_t matrix_offset = column_index / node->ne[1] / (node->ne[2] / weights->ne[2]) * weights->nb[2];
    if (!rows || loaded_rows != std::pair(band, matrix_offset)) {
      rows.emplace(convert_to_floats(weights->type, executor.read_band(weights, matrix_offset, band)), std::plus());
      loaded_rows = {band, matrix_offset};
    }
    Column& column = columns.at(column_index);
    for (size_t row = 0; row < rows->values.size() / weights->ne[0]; row++, actual++) {
      const Dot expected = compute_dot(*rows, row, column.activations);
      if (!std::isfinite(expected.value + expected.squared_scale)) continue;
      column.squared_error += std::pow(*actual - expected.value, 2);
      column.squared_scale += expected.squared_scale;
    }
  }

  const double tolerance = quantizes_activations ? QUANTIZED_TOLERANCE : FLOAT_TOLERANCE;
  Comparison comparison;
  for (const auto& [index, column] : columns) {
    // A scale of zero may be an underflow of the squares, so it proves nothing about a tiny error.
    const bool is_conclusive = column.squared_scale > 0;
    if (is_conclusive)
      comparison.merge({get_error_ratio(column.squared_error, tolerance * tolerance * column.squared_scale), true});
  }
  return comparison;
}
