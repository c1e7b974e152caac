#include "config.h"

#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>

namespace {

protocol::EngineConfig load_engine_config() try {
  const char* text = getenv(protocol::CONFIG_VARIABLE);
  return text && *text ? parse_engine_config(text) : protocol::EngineConfig{};
} catch (const std::exception& error) {
  fprintf(stderr, "oldiron: %s is malformed: %s\n", protocol::CONFIG_VARIABLE, error.what());
  exit(protocol::EXIT_USAGE);
}

}  // namespace

protocol::EngineConfig parse_engine_config(std::string_view text) {
  const auto document = nlohmann::json::parse(text);
  if (!document.is_object()) throw std::invalid_argument("expected a JSON object");
  return document.get<protocol::EngineConfig>();
}

const protocol::EngineConfig& get_engine_config() {
  // Never freed: exit handlers and detached threads read it.
  static const auto& config = *new protocol::EngineConfig(load_engine_config());
  return config;
}
