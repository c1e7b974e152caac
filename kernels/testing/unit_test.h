// The runner of a unit test program. Each `*.test.cpp` is one program under CTest.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

inline std::vector<std::pair<const char*, void (*)()>> registered_tests;

#define TEST(name)                                                                             \
  static void name();                                                                          \
  static const bool name##_is_registered = (registered_tests.emplace_back(#name, name), true); \
  static void name()

#define CHECK(...)                                                           \
  do {                                                                       \
    if (!(__VA_ARGS__)) {                                                    \
      printf("%s:%d: check failed: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
      exit(1);                                                               \
    }                                                                        \
  } while (false)

int main() {
  for (const auto& [name, run_test] : registered_tests) {
    printf("%s\n", name);
    run_test();
  }
  return registered_tests.empty();
}
