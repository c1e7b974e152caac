// The specialization constants, bindings and indexing of all matmul shaders.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_ballot : require

#include "interface.h"
#include "core/scalar_loads.glsl"
#include "core/workgroup.glsl"

// The fields of `MatMulSpecialization`. TYPE is the weights' ggml_type, and the block's sizes are its traits.
layout(constant_id = 2) const uint TYPE = 0;
// The number of columns that one lane accumulates.
layout(constant_id = 3) const uint TILE_COLUMNS = 1;
layout(constant_id = 4) const uint BLOCK_SIZE = 32;
layout(constant_id = 5) const uint BLOCK_BYTES = 18;
// The number of weights that a lane of the GEMV loads at once.
layout(constant_id = 6) const uint STEP_SIZE = 256;

layout(binding = WEIGHTS_BINDING) readonly restrict buffer Weights { uint weights[]; };
layout(binding = WEIGHTS_BINDING) readonly restrict buffer WeightHalves { uint16_t weight_halves[]; };
layout(binding = ADDENDS_BINDING) readonly buffer Addends { float addends[]; };
layout(binding = OUTPUTS_BINDING) writeonly buffer Outputs { float outputs[]; };

// A variant for fewer than eight columns always has a single tile.
uint get_column_tile_count() { return TILE_COLUMNS < 8 ? 1 : (column_count + TILE_COLUMNS - 1) / TILE_COLUMNS; }

// The offset of column `n` of this tile. The column is clamped, because an out-of-range scalar load can fault on
// GFX6 and GFX7.
uint get_column_offset(Strides strides, uint n) {
  const uint broadcast = gl_WorkGroupID.z / get_column_tile_count(), tile = gl_WorkGroupID.z % get_column_tile_count();
  return min(tile * TILE_COLUMNS + n, column_count - 1) * strides.column + broadcast * strides.broadcast +
         gl_WorkGroupID.y * strides.matrix;
}

bool is_valid_column(uint n) { return gl_WorkGroupID.z % get_column_tile_count() * TILE_COLUMNS + n < column_count; }

float load_addend(uint row, uint n) { return has_addend != 0 ? addends[get_column_offset(addend_strides, n) + row] : 0; }

void store_result(uint row, uint n, float value) { outputs[get_column_offset(output_strides, n) + row] = value; }
