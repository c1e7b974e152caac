// Attention for a few tokens: K*Q, the softmax and the product with V, in one dispatch.
//
// A wave processes 64 cells of the KV cache at a time, for query heads that share a KV head. For K*Q a lane
// owns one cell's key, and the queries come from scalar loads. For V a lane owns one row of the transposed
// values, and reads each cell's weight with a broadcast. This avoids shuffles, which are slow on GFX6 and GFX7.
// A long cache is split along its cells (split-K), and a second dispatch reduces the splits.
#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require

// The queries.
const uint INPUTS_BINDING = 2;
#include "core/scalar_loads.glsl"
#include "core/workgroup.glsl"
#include "interface.h"

// The fields of `AttentionSpecialization`.
layout(constant_id = 2) const uint HEADS_PER_WORKGROUP = 1;
layout(constant_id = 3) const uint VALUE_SIZE = 128;

// Both are F16.
layout(binding = 0) readonly restrict buffer Keys { uvec4 keys[]; };
layout(binding = 1) readonly restrict buffer Values { uvec4 values[]; };
layout(binding = 3) readonly restrict buffer Mask { float mask[]; };
layout(binding = 4) writeonly buffer Outputs { float outputs[]; };
// For each token, head and split: the weighted values, the maximum score and the sum of the weights.
layout(binding = 5) buffer SplitResults { float split_results[]; };

const uint WAVE_COUNT = gl_WorkGroupSize.x / WAVE_SIZE, ROWS_PER_LANE = VALUE_SIZE / WAVE_SIZE;
const uint SPLIT_RESULT_SIZE = VALUE_SIZE + 2;
// Finite, so that a wave whose cells are all masked produces no NaN.
const float MIN_SCORE = -1e30;

// The state of an online softmax. Weights are relative to `max_score`, and `weight_sum` covers this lane's cells.
struct SoftmaxState {
  float max_score;
  float weight_sum;
  // One for each of this lane's `ROWS_PER_LANE` rows of V.
  vec4 weighted_values;
};

SoftmaxState states[HEADS_PER_WORKGROUP];
shared float shared_partials[WAVE_COUNT * HEADS_PER_WORKGROUP * (ROWS_PER_LANE + 2) * WAVE_SIZE];

#define LANE gl_SubgroupInvocationID
#define FIRST_HEAD (gl_WorkGroupID.x * HEADS_PER_WORKGROUP)
#define TOKEN gl_WorkGroupID.z

const SoftmaxState EMPTY_STATE = SoftmaxState(MIN_SCORE, 0, vec4(0));

void update_running_max(inout SoftmaxState state, float score) {
  const float max_score = max(state.max_score, score), rescale = exp(state.max_score - max_score);
  state.max_score = max_score;
  state.weight_sum *= rescale;
  state.weighted_values *= rescale;
}

void merge_states(inout SoftmaxState state, SoftmaxState other) {
  update_running_max(state, other.max_score);
  const float rescale = exp(other.max_score - state.max_score);
  state.weight_sum += other.weight_sum * rescale;
  state.weighted_values += other.weighted_values * rescale;
}

// Computes the softmax weight of this lane's cell for each head.
void compute_softmax_weights(uint cell, float mask_value, out float weights[HEADS_PER_WORKGROUP]) {
  const uint key = FIRST_HEAD / gqa_ratio * key_head_stride + cell * key_cell_stride;
  const uint query = TOKEN * query_token_stride + FIRST_HEAD * query_head_stride;
  float scores[HEADS_PER_WORKGROUP];
  [[unroll]] for (uint head = 0; head < HEADS_PER_WORKGROUP; head++)
    scores[head] = 0;
  [[dont_unroll]] for (uint vector = 0; vector < key_size / 8; vector += 8) {
    uvec4 loaded[8];
    [[unroll]] for (uint n = 0; n < 8; n++)
      loaded[n] = keys[key + vector + n];
    [[unroll]] for (uint n = 0; n < 8; n++) {
      const vec4 first = vec4(unpackHalf2x16(loaded[n].x), unpackHalf2x16(loaded[n].y));
      const vec4 second = vec4(unpackHalf2x16(loaded[n].z), unpackHalf2x16(loaded[n].w));
      [[unroll]] for (uint head = 0; head < HEADS_PER_WORKGROUP; head++) {
        scores[head] = accumulate_dot(scores[head], first, second, query + head * query_head_stride + vector + n);
      }
    }
  }
  [[unroll]] for (uint head = 0; head < HEADS_PER_WORKGROUP; head++) {
    const float score = scores[head] * scale + mask_value;
    update_running_max(states[head], subgroupMax(score));
    weights[head] = exp(score - states[head].max_score);
    states[head].weight_sum += weights[head];
  }
}

void accumulate_values(uint first_cell, float weights[HEADS_PER_WORKGROUP]) {
  const uint start = FIRST_HEAD / gqa_ratio * value_head_stride + LANE * value_row_stride + first_cell / 8;
  // Each iteration loads one cache line of each row.
  [[dont_unroll]] for (uint line = 0; line < 2; line++) {
    uvec4 loaded[ROWS_PER_LANE * 4];
    [[unroll]] for (uint n = 0; n < ROWS_PER_LANE * 4; n++) {
      loaded[n] = values[start + n % ROWS_PER_LANE * WAVE_SIZE * value_row_stride + 4 * line + n / ROWS_PER_LANE];
    }
    [[unroll]] for (uint cell = 0; cell < 32; cell++) {
      [[unroll]] for (uint head = 0; head < HEADS_PER_WORKGROUP; head++) {
        const float weight = subgroupBroadcast(weights[head], 32 * line + cell);
        [[unroll]] for (uint row = 0; row < ROWS_PER_LANE; row++) {
          states[head].weighted_values[row] +=
              weight * unpackHalf2x16(loaded[cell / 8 * ROWS_PER_LANE + row][cell % 8 / 2])[cell % 2];
        }
      }
    }
  }
}

void compute_attention(uint wave) {
  const uint stride = split_k_count * WAVE_COUNT * WAVE_SIZE;
  [[dont_unroll]] for (uint first = (gl_WorkGroupID.y * WAVE_COUNT + wave) * WAVE_SIZE; first < cell_count; first += stride) {
    const float mask_value = mask[TOKEN * mask_token_stride + first + LANE];
    if (subgroupAll(mask_value < MIN_SCORE)) continue;
    float weights[HEADS_PER_WORKGROUP];
    compute_softmax_weights(first + LANE, mask_value, weights);
    accumulate_values(first, weights);
  }
}

uint get_split_offset(uint head, uint split) {
  return ((TOKEN * head_count + FIRST_HEAD + head) * split_k_count + split) * SPLIT_RESULT_SIZE;
}

void reduce_splits(uint wave) {
  [[dont_unroll]] for (uint split = wave; split < split_k_count; split += WAVE_COUNT) {
    [[unroll]] for (uint head = 0; head < HEADS_PER_WORKGROUP; head++) {
      const uint offset = get_split_offset(head, split);
      SoftmaxState stored = EMPTY_STATE;
      stored.max_score = split_results[offset + VALUE_SIZE];
      stored.weight_sum = split_results[offset + VALUE_SIZE + 1] / WAVE_SIZE;
      [[unroll]] for (uint row = 0; row < ROWS_PER_LANE; row++)
        stored.weighted_values[row] = split_results[offset + row * WAVE_SIZE + LANE];
      merge_states(states[head], stored);
    }
  }
}

uint get_wave_offset(uint wave, uint head, uint field) {
  return ((wave * HEADS_PER_WORKGROUP + head) * (ROWS_PER_LANE + 2) + field) * WAVE_SIZE + LANE;
}

SoftmaxState reduce_waves(uint head) {
  SoftmaxState merged = EMPTY_STATE;
  [[unroll]] for (uint wave = 0; wave < WAVE_COUNT; wave++) {
    SoftmaxState wave_state = EMPTY_STATE;
    wave_state.max_score = shared_partials[get_wave_offset(wave, head, ROWS_PER_LANE)];
    wave_state.weight_sum = shared_partials[get_wave_offset(wave, head, ROWS_PER_LANE + 1)];
    [[unroll]] for (uint row = 0; row < ROWS_PER_LANE; row++)
      wave_state.weighted_values[row] = shared_partials[get_wave_offset(wave, head, row)];
    if (wave == 0)
      merged = wave_state;
    else
      merge_states(merged, wave_state);
  }
  return merged;
}

void store_result(uint head, SoftmaxState merged) {
  const float weight_sum = subgroupAdd(merged.weight_sum);
  if (split_k_count == 1 || is_reduce_pass != 0) {
    const uint offset = (TOKEN * head_count + FIRST_HEAD + head) * VALUE_SIZE;
    [[unroll]] for (uint row = 0; row < ROWS_PER_LANE; row++)
      outputs[offset + row * WAVE_SIZE + LANE] = merged.weighted_values[row] / weight_sum;
  } else {
    const uint offset = get_split_offset(head, gl_WorkGroupID.y);
    [[unroll]] for (uint row = 0; row < ROWS_PER_LANE; row++)
      split_results[offset + row * WAVE_SIZE + LANE] = merged.weighted_values[row];
    if (LANE < 2) split_results[offset + VALUE_SIZE + LANE] = LANE == 0 ? merged.max_score : weight_sum;
  }
}

void main() {
  const uint wave = subgroupBroadcastFirst(gl_LocalInvocationID.x / WAVE_SIZE);
  [[unroll]] for (uint head = 0; head < HEADS_PER_WORKGROUP; head++)
    states[head] = EMPTY_STATE;
  if (is_reduce_pass != 0)
    reduce_splits(wave);
  else
    compute_attention(wave);

  [[unroll]] for (uint head = 0; head < HEADS_PER_WORKGROUP; head++) {
    shared_partials[get_wave_offset(wave, head, ROWS_PER_LANE)] = states[head].max_score;
    shared_partials[get_wave_offset(wave, head, ROWS_PER_LANE + 1)] = states[head].weight_sum;
    [[unroll]] for (uint row = 0; row < ROWS_PER_LANE; row++)
      shared_partials[get_wave_offset(wave, head, row)] = states[head].weighted_values[row];
  }
  barrier();
  if (wave < HEADS_PER_WORKGROUP) store_result(wave, reduce_waves(wave));
}
