#pragma once

#include <atomic>
#include <string_view>

// When a tool fails or crashes, the launcher classifies the tail of its stderr, and prints
// the cause and its remediation.

// Starts copying stderr to a ring buffer.
void start_stderr_capture();

// The result is valid until the next call.
std::string_view get_stderr_tail();

// For exit and for fatal signals.
void install_failure_handlers();

// A crash while this is above zero is attributed to the shader compiler.
inline std::atomic<int> active_compile_count = 0;
