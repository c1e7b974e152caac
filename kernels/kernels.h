// The interface of the kernels to the program that links them. llama.cpp's Vulkan back end calls the rest.
#pragma once

#include <optional>
#include <string>

#include "core/self_test.h"
#include "core/settings.h"

// From now on, graphs are verified against the record in this file. With an empty path the record is kept in
// memory, and with none verification is off, which is the default.
void set_verification_record(const std::optional<std::string>& path);

// For a dry run: from now on each graph also dispatches what verifying it would, and compares nothing.
void enable_reference_compilation();

// Compiles every variant that any model could use on this back end's GPU.
void compile_custom_kernels(ggml_backend_t backend);
