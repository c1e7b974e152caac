// Generated from crates/protocol. Do not edit: run `UPDATE_HEADER=1 cargo test -p oldiron-protocol`.
//
// The conversions are templates that nlohmann/json finds by argument-dependent lookup, so only a file that
// converts needs to include that library.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace protocol {

// In JSON, a string or an array of bytes. The array carries a path that is not UTF-8.
struct Path {
  std::string value;
  bool operator==(const Path&) const = default;
};

template <class Json> void to_json(Json& json, const Path& path) {
  const std::vector<uint8_t> bytes(path.value.begin(), path.value.end());
  json = path.value;
  for (const uint8_t byte : bytes) {
    if (byte >= 0x80) return void(json = bytes);
  }
}

template <class Json> void from_json(const Json& json, Path& path) {
  if (json.is_string()) return void(json.get_to(path.value));
  const auto bytes = json.template get<std::vector<uint8_t>>();
  path.value.assign(bytes.begin(), bytes.end());
}

// A null-terminated JSON text, built without allocating, so that a signal handler can use it.
class FixedJson {
 public:
  FixedJson& append(const char* text) {
    while (*text && size + 1 < buffer.size()) buffer[size++] = *text++;
    return *this;
  }
  FixedJson& append(bool value) { return append(value ? "true" : "false"); }
  FixedJson& append(int32_t value) {
    char digits[12] = {};
    std::to_chars(digits, digits + sizeof digits - 1, value);
    return append(digits);
  }
  const char* c_str() const { return buffer.data(); }

 private:
  std::array<char, 128> buffer = {};
  size_t size = 0;
};

namespace detail {

template <class Json, class T> void write_field(Json& json, const char* key, const T& value) { json[key] = value; }

template <class Json, class T> void write_field(Json& json, const char* key, const std::optional<T>& value) {
  json[key] = nullptr;
  if (value) json[key] = *value;
}

// A missing key leaves `value` at its default.
template <class Json, class T> void read_field(const Json& json, const char* key, T& value) {
  if (json.contains(key)) json.at(key).get_to(value);
}

template <class Json, class T> void read_field(const Json& json, const char* key, std::optional<T>& value) {
  if (json.contains(key) && !json.at(key).is_null()) value = json.at(key).template get<T>();
}

}  // namespace detail
