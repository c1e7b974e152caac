// A shader with its specialization constants: one pipeline. Every variant is compiled ahead and shipped.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <tuple>

struct Variant;

struct Shader {
  // The name of its `.comp` file.
  std::string_view name;
  // What distinguishes a variant in a profile, such as "q4_K_x8".
  std::string (*describe_variant)(const Variant&);
};

// The bytes of a struct as 32-bit words, padded with zeros.
template <size_t WORD_COUNT>
std::array<uint32_t, WORD_COUNT> pack_words(const auto& value) {
  std::array<uint32_t, WORD_COUNT> words{};
  static_assert(sizeof(value) <= sizeof(words));
  memcpy(words.data(), &value, sizeof(value));
  return words;
}

struct Variant {
  static constexpr size_t MAX_CONSTANTS = 6;

  // `specialization` is the operator's struct of constants, in the order of their ids.
  Variant(const Shader& shader, uint32_t workgroup_size, const auto& specialization)
      : shader(&shader), workgroup_size(workgroup_size), constants(pack_words<MAX_CONSTANTS>(specialization)) {}

  template <typename Specialization>
  Specialization get_specialization() const {
    Specialization specialization;
    memcpy(&specialization, constants.data(), sizeof(specialization));
    return specialization;
  }

  std::string get_pipeline_name() const { return "gcn_" + std::string(shader->name) + "_" + shader->describe_variant(*this); }

  bool operator==(const Variant&) const = default;
  // By name and not by address, so that pipelines are compiled in the same order in every build.
  auto operator<=>(const Variant& other) const {
    return std::tie(shader->name, workgroup_size, constants) <=>
           std::tie(other.shader->name, other.workgroup_size, other.constants);
  }

  const Shader* shader;
  uint32_t workgroup_size;
  std::array<uint32_t, MAX_CONSTANTS> constants;
};

// A program links either the embedded shaders of shaders.cpp.in or its own loader.
std::span<const uint32_t> get_shader_spirv(std::string_view name);
