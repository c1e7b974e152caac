// The push constants of attention.comp, for both GLSL and C++.
#ifndef ATTENTION_INTERFACE_H
#define ATTENTION_INTERFACE_H

#include "core/shader_interface.h"

// A stride counts elements of the shader's array: 8 halves for keys and values, 8 floats for queries, and floats for the mask.
PUSH_CONSTANT_BLOCK(AttentionPushConstants) {
  uint cell_count;
  uint key_size;
  uint head_count;
  uint gqa_ratio;
  uint split_k_count;
  uint is_reduce_pass;
  float scale;
  uint key_cell_stride;
  uint key_head_stride;
  uint value_row_stride;
  uint value_head_stride;
  uint query_token_stride;
  uint query_head_stride;
  uint mask_token_stride;
};

#endif
