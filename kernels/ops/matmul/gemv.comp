// A matrix times up to eight columns at a time: token generation and short prompts.
//
// Each lane owns a row. All lanes need the same input at the same time, so it comes from a scalar load, which costs
// no vector instruction, and there is no reduction across lanes. The waves of a workgroup split K for the same 64
// rows, and reduce their partial sums through LDS.
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_clustered : require

#include "matmul_base.glsl"

// An RMS norm between two matmuls needs no dispatch. The first matmul also stores its results times the norm's
// weights, and each workgroup's sum of squares. The matmuls that read the norm scale their results.
layout(binding = NORM_WEIGHTS_BINDING) readonly buffer NormWeights { float norm_weights[]; };
layout(binding = WEIGHTED_BINDING) writeonly buffer Weighted { float weighted[]; };
layout(binding = OUTPUT_SQUARES_BINDING) writeonly buffer OutputSquares { float output_squares[]; };
layout(binding = INPUT_SQUARES_BINDING) readonly buffer InputSquares { float input_squares[]; };
// An alias of the inputs, for vector loads.
layout(binding = INPUTS_BINDING) readonly buffer InputVec4s { vec4 input_vec4s[]; };

#include "repack/block_layout.glsl"
#include "repack/step_loader.glsl"

#define LANE gl_SubgroupInvocationID
const uint WAVE_COUNT = gl_WorkGroupSize.x / WAVE_SIZE;

shared float shared_partials[WAVE_COUNT * TILE_COLUMNS * WAVE_SIZE];
float sums[TILE_COLUMNS];

// With one column it is cheaper to scale a sub-block's sum than each weight. The offset term then needs the sum of
// the sub-block's inputs, which is a clustered reduction of `lane_inputs`.
void accumulate_single_column(uint first_input, vec4 lane_inputs) {
  const float lane_sum = lane_inputs.x + lane_inputs.y + lane_inputs.z + lane_inputs.w;
  const float input_sums = SUB_BLOCK_SIZE == 16 ? subgroupClusteredAdd(lane_sum, 4) : subgroupClusteredAdd(lane_sum, 8);
  [[unroll]] for (uint first = 0; first < STEP_SIZE; first += SUB_BLOCK_SIZE) {
    const uint block = first / BLOCK_SIZE, sub_block = first % BLOCK_SIZE / SUB_BLOCK_SIZE;
    float sum = 0;
    [[unroll]] for (uint n = 0; n < SUB_BLOCK_SIZE / 8; n++) {
      sum = accumulate_dot(sum, unpack_quants(block, sub_block, 2 * n), unpack_quants(block, sub_block, 2 * n + 1),
                           first_input + first / 8 + n);
    }
    const vec2 scaling = get_scale_offset(block, sub_block);
    sums[0] += sum * scaling.x;
    if (HAS_OFFSET) sums[0] += subgroupBroadcast(input_sums, first / 4) * scaling.y;
  }
}

void accumulate_columns(uint input_offset) {
  [[unroll]] for (uint first = 0; first < STEP_SIZE; first += 16) {
    const uint block = first / BLOCK_SIZE, sub_block = first % BLOCK_SIZE / SUB_BLOCK_SIZE;
    const vec2 scaling = get_scale_offset(block, sub_block);
    vec4 values[4];
    [[unroll]] for (uint n = 0; n < 4; n++)
      values[n] = unpack_quants(block, sub_block, first % SUB_BLOCK_SIZE / 4 + n) * scaling.x + scaling.y;
    [[unroll]] for (uint column = 0; column < TILE_COLUMNS; column++) {
      const uint first_input = get_column_offset(input_strides, column) + input_offset + first / 8;
      [[unroll]] for (uint n = 0; n < 2; n++)
        sums[column] = accumulate_dot(sums[column], values[2 * n], values[2 * n + 1], first_input + n);
    }
  }
}

void accumulate_step(bool is_interleaved, uint matrix, uint row, uint step) {
  const uint input_offset = step * (STEP_SIZE / 8), first_input = get_column_offset(input_strides, 0) + input_offset;
  const vec4 lane_inputs =
      TILE_COLUMNS == 1 && HAS_OFFSET ? input_vec4s[2 * first_input + min(LANE, STEP_SIZE / 4 - 1)] : vec4(0);
  load_step(is_interleaved, matrix, row, step);
  if (TILE_COLUMNS == 1) accumulate_single_column(first_input, lane_inputs);
  if (TILE_COLUMNS > 1) accumulate_columns(input_offset);
}

// With one loop for both layouts, the compilers would copy small blocks between registers.
const bool HAS_LOOP_PER_LAYOUT = TILE_COLUMNS == 1 && BLOCKS_PER_STEP > 1;

void accumulate_steps(uint matrix, uint row, uint first, uint stride) {
  const uint end = row_length / STEP_SIZE;
  if (HAS_LOOP_PER_LAYOUT && is_interleaved(row)) {
    [[dont_unroll]] for (uint step = first; step < end; step += stride)
      accumulate_step(true, matrix, row, step);
  } else {
    const bool is_interleaved = !HAS_LOOP_PER_LAYOUT && is_interleaved(row);
    [[dont_unroll]] for (uint step = first; step < end; step += stride)
      accumulate_step(is_interleaved, matrix, row, step);
  }
}

float sum_partials(uint first_wave, uint column) {
  float sum = 0;
  [[unroll]] for (uint wave = 0; wave < WAVE_COUNT / 2; wave++)
    sum += shared_partials[((first_wave + wave) * TILE_COLUMNS + column) * WAVE_SIZE + LANE];
  return sum;
}

// What a column's result needs besides its dot products.
struct EpilogueInputs {
  float addend;
  float norm_weight;
  // This lane's part of the sum.
  float input_squares;
};

EpilogueInputs load_epilogue_inputs(uint row, uint column) {
  const uint start = 8 * get_column_offset(input_strides, column), partial_count = applies_norm != 0 ? row_length / WAVE_SIZE : 0;
  EpilogueInputs epilogue =
      EpilogueInputs(load_addend(min(row, row_count - 1), column), writes_norm_partials != 0 ? norm_weights[row] : 0, 0);
  if (LANE < partial_count) epilogue.input_squares = input_squares[start + LANE];
  return epilogue;
}

float compute_norm_scale(uint column, float squares) {
  [[dont_unroll]] for (uint group = WAVE_SIZE + LANE; group < row_length / WAVE_SIZE; group += WAVE_SIZE) {
    squares += input_squares[8 * get_column_offset(input_strides, column) + group];
  }
  return inversesqrt(subgroupAdd(squares) / row_length + epsilon);
}

void run_epilogue(uint row, uint column, EpilogueInputs epilogue) {
  const float factor = applies_norm != 0 ? compute_norm_scale(column, epilogue.input_squares) : 1;
  const float first = factor * sum_partials(0, column), second = factor * sum_partials(WAVE_COUNT / 2, column);
  const float value = (is_gated != 0 ? first * second / (1 + exp(-second)) : first + second) + epilogue.addend;
  if (row < row_count) store_result(row, column, value);
  if (writes_norm_partials != 0) {
    const uint start = get_column_offset(output_strides, column);
    weighted[start + row] = value * epilogue.norm_weight;
    const float squares = subgroupAdd(value * value);
    if (subgroupElect()) output_squares[start + gl_WorkGroupID.x] = squares;
  }
}

void main() {
  init_lookup_table();
  const uint wave = subgroupBroadcastFirst(gl_LocalInvocationID.x / WAVE_SIZE);
  const uint row = gl_WorkGroupID.x * WAVE_SIZE + LANE;
  // With a gate, the second half of the waves computes the gate's matrix.
  const uint waves_per_matrix = is_gated != 0 ? WAVE_COUNT / 2 : WAVE_COUNT;
  const uint matrix = wave < waves_per_matrix ? weights_offset : gate_offset;

  [[unroll]] for (uint column = 0; column < TILE_COLUMNS; column++)
    sums[column] = 0;
  accumulate_steps(matrix, row, wave & waves_per_matrix - 1, waves_per_matrix);

  [[unroll]] for (uint column = 0; column < TILE_COLUMNS; column++)
    shared_partials[(wave * TILE_COLUMNS + column) * WAVE_SIZE + LANE] = sums[column];
  // Loaded before the barrier, so that both latencies overlap.
  EpilogueInputs epilogue = EpilogueInputs(0, 0, 0);
  if (wave < TILE_COLUMNS) epilogue = load_epilogue_inputs(row, wave);
  barrier();
  [[dont_unroll]] for (uint column = wave; column < TILE_COLUMNS && is_valid_column(column); column += WAVE_COUNT) {
    if (column != wave) epilogue = load_epilogue_inputs(row, column);
    run_epilogue(row, column, epilogue);
  }
}
