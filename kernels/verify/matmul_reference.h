// Computes a sample of a MUL_MAT's results on the CPU. llama.cpp's shaders cannot be the reference, since they
// cannot read repacked weights and there may be no memory for a second copy.
#pragma once

#include "sample.h"

// `node` must have been computed, and its sources must still hold their values.
Comparison compare_matmul_with_cpu(GraphExecutor& executor, const ggml_tensor* node, bool quantizes_activations);

// The bytes of `node` that the comparison reads.
std::vector<ByteRange> sample_matmul_results(const ggml_tensor* node, int64_t band_size);
