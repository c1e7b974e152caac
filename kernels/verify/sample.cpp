#include "sample.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <ranges>

namespace {

constexpr int64_t MAX_SAMPLED_ROWS = 256, MAX_SAMPLED_ELEMENTS = 1 << 18;
// Of a row's L2 norm. Both sides round alike, so they differ by the order of sums and by F16 intermediates.
constexpr double ROW_TOLERANCE = 0.01;
// Rows far smaller than the mean row are the result of cancellation or underflow, and get this share of its tolerance.
constexpr double MIN_ROW_SCALE = 0.01;
// The share of indices that may differ, since rounding can swap two experts with the same score.
constexpr double INDEX_TOLERANCE = 0.02;

// Maps rows of SET_ROWS's source to the rows of the cache that they are written to.
void map_to_destination_rows(GraphExecutor& executor, const ggml_tensor* set_rows, std::vector<int64_t>& rows) {
  const ggml_tensor *source = set_rows->src[0], *indices = set_rows->src[1];
  const size_t index_size = ggml_type_size(indices->type);
  std::vector<ByteRange> ranges;
  for (const int64_t row : rows) {
    const int64_t matrix = row / source->ne[1];
    const size_t offset = row % source->ne[1] * indices->nb[0] + matrix % source->ne[2] % indices->ne[1] * indices->nb[1] +
                          matrix / source->ne[2] % indices->ne[2] * indices->nb[2];
    ranges.push_back({indices, offset, index_size});
  }
  const std::vector<char> bytes = executor.read(ranges);
  for (size_t n = 0; n < rows.size(); n++) {
    uint64_t index = 0;
    memcpy(&index, &bytes[n * index_size], index_size);
    rows[n] = rows[n] / source->ne[1] * set_rows->ne[1] + index % set_rows->ne[1];
  }
}

Comparison compare_indices(std::span<const char> actual, std::span<const char> expected) {
  const size_t count = expected.size() / sizeof(int32_t);
  size_t difference_count = 0;
  for (size_t offset = 0; offset < expected.size(); offset += sizeof(int32_t)) {
    difference_count += memcmp(&actual[offset], &expected[offset], sizeof(int32_t)) != 0;
  }
  return {.error_ratio = difference_count / (INDEX_TOLERANCE * count)};
}

}  // namespace

std::vector<int64_t> sample_indices(int64_t count, int64_t max_count) {
  std::vector<int64_t> indices(std::min(count, max_count));
  std::minstd_rand generator;
  for (size_t part = 0; part < indices.size(); part++) {
    const int64_t begin = count * part / indices.size(), end = count * (part + 1) / indices.size();
    indices[part] = part == 0 ? 0 : end == count ? count - 1 : begin + generator() % (end - begin);
  }
  return indices;
}

size_t get_row_offset(const ggml_tensor* tensor, int64_t row_index) {
  const int64_t matrix = row_index / tensor->ne[1];
  return row_index % tensor->ne[1] * tensor->nb[1] + matrix % tensor->ne[2] * tensor->nb[2] +
         matrix / tensor->ne[2] * tensor->nb[3];
}

std::vector<ByteRange> sample_rows(GraphExecutor& executor, const ggml_tensor* output) {
  const bool is_scatter = output->op == GGML_OP_SET_ROWS;
  const int64_t max_row_count = std::clamp<int64_t>(MAX_SAMPLED_ELEMENTS / output->ne[0], 2, MAX_SAMPLED_ROWS);
  std::vector<int64_t> rows = sample_indices(ggml_nrows(is_scatter ? output->src[0] : output), max_row_count);
  if (is_scatter) map_to_destination_rows(executor, output, rows);
  std::vector<ByteRange> ranges;
  for (const int64_t row : rows)
    ranges.push_back({output, get_row_offset(output, row), ggml_row_size(output->type, output->ne[0])});
  return ranges;
}

void poison_memory(GraphExecutor& executor, std::span<const ByteRange> ranges) {
  executor.write(ranges, std::vector<char>(get_total_size(ranges), '\xff'));
}

std::vector<float> convert_to_floats(ggml_type type, std::span<const char> bytes) {
  std::vector<float> values(bytes.size() / ggml_type_size(type) * ggml_blck_size(type));
  if (type == GGML_TYPE_F32) {
    memcpy(values.data(), bytes.data(), bytes.size());
  } else {
    ggml_get_type_traits(type)->to_float(bytes.data(), values.data(), values.size());
  }
  return values;
}

void Comparison::merge(const Comparison& other) {
  error_ratio = std::max(error_ratio, other.error_ratio);
  is_conclusive |= other.is_conclusive;
}

double get_error_ratio(double squared_error, double squared_tolerance) {
  const double ratio = squared_error == 0 ? 0 : std::sqrt(squared_error / squared_tolerance);
  return std::isnan(ratio) ? INFINITY : ratio;
}

Comparison compare_rows(const ggml_tensor* output, std::span<const char> actual_bytes, std::span<const char> expected_bytes) {
  if (output->type == GGML_TYPE_I32) return compare_indices(actual_bytes, expected_bytes);
  const std::vector<float> actual = convert_to_floats(output->type, actual_bytes);
  const std::vector<float> expected = convert_to_floats(output->type, expected_bytes);
  const size_t row_length = output->ne[0], row_count = expected.size() / row_length;
  std::vector<double> squared_errors(row_count), squared_norms(row_count);
  for (size_t row = 0; row < row_count; row++) {
    for (size_t index = row * row_length; index < (row + 1) * row_length; index++) {
      // The reference may overflow F16 where the fused kernel does not. Non-finite logits are caught later.
      if (!std::isfinite(expected[index])) continue;
      const double value = expected[index], error = actual[index] - value;
      squared_errors[row] += error * error;
      squared_norms[row] += value * value;
    }
  }
  const double min_squared_norm =
      MIN_ROW_SCALE * MIN_ROW_SCALE * std::reduce(squared_norms.begin(), squared_norms.end()) / row_count;
  Comparison comparison{.is_conclusive = min_squared_norm > 0};
  for (const auto [squared_error, squared_norm] : std::views::zip(squared_errors, squared_norms)) {
    comparison.merge({get_error_ratio(squared_error, ROW_TOLERANCE * ROW_TOLERANCE * std::max(squared_norm, min_squared_norm))});
  }
  return comparison;
}
