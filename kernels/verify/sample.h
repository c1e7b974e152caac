// Chooses the rows of a result that are compared, and compares them.
#pragma once

#include "executor.h"

// At most `max_count` ascending indices below `count`: the first, the last, and one from each equal part between.
std::vector<int64_t> sample_indices(int64_t count, int64_t max_count);

// The byte offset of a row, where rows are numbered through dimensions 1 to 3.
size_t get_row_offset(const ggml_tensor* tensor, int64_t row_index);

// Rows that `output`'s operator writes: all of them, unless there are too many.
std::vector<ByteRange> sample_rows(GraphExecutor& executor, const ggml_tensor* output);

// Fills the ranges with NaN, so that a kernel which writes nothing cannot pass on an earlier result.
void poison_memory(GraphExecutor& executor, std::span<const ByteRange> ranges);

std::vector<float> convert_to_floats(ggml_type type, std::span<const char> bytes);

struct Comparison {
  // The largest error, as a multiple of its tolerance.
  double error_ratio = 0;
  // False if every expected value was zero or not finite, which any kernel could match.
  bool is_conclusive = false;

  bool is_mismatch() const { return error_ratio > 1; }
  void merge(const Comparison& other);
};

// NaN is an infinite ratio.
double get_error_ratio(double squared_error, double squared_tolerance);

Comparison compare_rows(const ggml_tensor* output, std::span<const char> actual, std::span<const char> expected);
