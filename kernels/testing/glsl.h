// The GLSL types and built-in functions that repack/*.glsl use, so that a test can compile those files as C++.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "ggml.h"

using uint = uint32_t;
using std::min;

template <typename T>
struct Vector2 {
  T x, y;
  Vector2(auto x, auto y) : x(x), y(y) {}
  // Implicit, since GLSL applies an operator with a scalar to each component.
  Vector2(T value) : x(value), y(value) {}

  friend Vector2 operator*(Vector2 a, Vector2 b) { return {a.x * b.x, a.y * b.y}; }
  friend Vector2 operator&(Vector2 a, Vector2 b) { return {a.x & b.x, a.y & b.y}; }
  friend Vector2 operator|(Vector2 a, Vector2 b) { return {a.x | b.x, a.y | b.y}; }
  friend Vector2 operator>>(Vector2 a, Vector2 b) { return {a.x >> b.x, a.y >> b.y}; }
};

template <typename T>
struct Vector4 {
  T x, y, z, w;
  Vector4(auto x, auto y, auto z, auto w) : x(x), y(y), z(z), w(w) {}
  Vector4(Vector2<T> low, Vector2<T> high) : Vector4(low.x, low.y, high.x, high.y) {}
  template <typename Other>
  explicit Vector4(Vector4<Other> other) : Vector4(other.x, other.y, other.z, other.w) {}

  T operator[](uint index) const { return std::array{x, y, z, w}[index]; }
};

using vec2 = Vector2<float>;
using uvec2 = Vector2<uint>;
using vec4 = Vector4<float>;
using ivec4 = Vector4<int>;
using uvec4 = Vector4<uint>;

inline vec2 unpackHalf2x16(uint word) { return {ggml_fp16_to_fp32(word), ggml_fp16_to_fp32(word >> 16)}; }
inline int bitfieldExtract(int value, int offset, int bits) { return value << (32 - offset - bits) >> (32 - bits); }
inline void barrier() {}
