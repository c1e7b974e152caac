// For the test programs: counts the verifier's comparisons, from its debug log.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <span>
#include <string>

#include "ggml.h"

struct VerificationLog {
  struct Entry {
    int count = 0;
    double max_error_ratio = 0;
  };

  // By the dispatch's name.
  std::map<std::string, Entry> entries;
  int mismatch_count = 0;

  // A ggml_log_callback, whose user data is the log.
  static void add_line(ggml_log_level level, const char* text, void* self) {
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
    char name[64];
    double error_ratio;
    if (sscanf(text, "oldiron: verified %63s at `%*[^]]]: %lf", name, &error_ratio) != 2) return;
    auto& log = *static_cast<VerificationLog*>(self);
    Entry& entry = log.entries[name];
    entry.count++;
    entry.max_error_ratio = std::max(entry.max_error_ratio, error_ratio);
    log.mismatch_count += error_ratio > 1;
  }

  void print() const {
    for (const auto& [name, entry] : entries) {
      printf("verified %s %d times, at most %.3f of the tolerance\n", name.c_str(), entry.count, entry.max_error_ratio);
    }
  }
};

// The largest L2 error of a row, relative to the row's norm. NaN gives infinity.
inline double get_max_row_error(std::span<const float> actual, std::span<const float> expected, size_t row_length) {
  double max_error = 0;
  for (size_t start = 0; start < expected.size(); start += row_length) {
    double squared_error = 0, squared_norm = 0;
    for (size_t index = start; index < start + row_length; index++) {
      squared_error += std::pow(double(actual[index]) - expected[index], 2);
      squared_norm += std::pow(expected[index], 2);
    }
    const double error = squared_error == 0 ? 0 : std::sqrt(squared_error / squared_norm);
    max_error = std::isnan(error) ? INFINITY : std::max(max_error, error);
  }
  return max_error;
}
