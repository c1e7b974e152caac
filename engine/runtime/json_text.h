#pragma once

#include <nlohmann/json.hpp>
#include <string>

// One line of JSON for a type of protocol.h. Bytes that are not UTF-8 become U+FFFD.
std::string to_json_text(const auto& message) {
  return nlohmann::json(message).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}
