// The bindings and push constants of the matmul shaders, for both GLSL and C++.
#ifndef MATMUL_INTERFACE_H
#define MATMUL_INTERFACE_H

#include "core/shader_interface.h"

const uint WEIGHTS_BINDING = 0, INPUTS_BINDING = 1, OUTPUTS_BINDING = 2, ADDENDS_BINDING = 3;
// For an RMS norm that is split between two matmuls: see gemv.comp.
const uint NORM_WEIGHTS_BINDING = 4, WEIGHTED_BINDING = 5, OUTPUT_SQUARES_BINDING = 6, INPUT_SQUARES_BINDING = 7;

// Causal attention makes nearly half of a prompt's work unnecessary: masked scores, and trailing values whose
// softmax weights are zero. The mask or those weights are then bound as the addends.
const uint SKIP_NONE = 0, SKIP_MASKED_ROWS = 1, SKIP_TRAILING_ZEROS = 2;

// The number of activations that share a scale in packed_activations.glsl.
const uint ACTIVATION_BLOCK_SIZE = 32;

// A batched matmul has several matrices, such as one per KV head, and broadcasts each over several inputs.
struct Strides {
  uint column;
  uint broadcast;
  uint matrix;
};

PUSH_CONSTANT_BLOCK(MatMulPushConstants) {
  uint row_count;
  uint row_length;
  uint column_count;
  uint row_bytes;
  uint matrix_bytes;
  // See block_layout.glsl.
  uint interleaved_row_count;
  // Byte offsets in the weights' binding. With a gate, the result is silu(gate * input) * (weights * input).
  uint weights_offset;
  uint gate_offset;
  uint is_gated;
  uint has_addend;
  uint skip_mode;
  uint writes_norm_partials;
  uint applies_norm;
  float epsilon;
  // Always 0x01010101. If it were a constant, the compiler would extract each quant separately, at twice the cost.
  uint byte_ones;
  // `input_strides` counts 8-float vectors; the other strides count floats.
  Strides input_strides;
  Strides output_strides;
  Strides addend_strides;
};

#endif
