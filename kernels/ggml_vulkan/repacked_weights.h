// Tracks which matrices in the GPU's memory are interleaved.
//
// A model's matrices are interleaved as they are uploaded, and only custom kernels can read that layout. Before
// anything else accesses such a matrix, it is converted back to ggml's layout for good.
#pragma once

#include <cstdint>

#include "ggml.h"

// Counted from the first row. Zero unless `tensor` is exactly the matrix that was uploaded.
uint32_t get_interleaved_row_count(const ggml_tensor* tensor);

bool overlaps_interleaved(const ggml_tensor* tensor);

// Every command that reads `tensor` must have been submitted.
void restore_layout(const ggml_tensor* tensor);
