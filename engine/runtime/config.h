#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol.h"

// Throws if `text` is malformed.
protocol::EngineConfig parse_engine_config(std::string_view text);

// The first call parses protocol::CONFIG_VARIABLE, and exits with EXIT_USAGE if it is malformed.
// Later calls are safe in a signal handler.
const protocol::EngineConfig& get_engine_config();

// Null if `path` is absent or empty.
inline const char* get_path(const std::optional<protocol::Path>& path) {
  return path && !path->value.empty() ? path->value.c_str() : nullptr;
}
