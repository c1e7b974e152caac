#pragma once

#include <cstdio>

#include "ggml.h"

// A callback for llama_log_set.
inline void log_errors_only(ggml_log_level level, const char* text, void*) {
  if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}
