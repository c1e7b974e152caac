#version 450
// Checksums of a table for each workgroup, through vector loads, float and integer arithmetic, LDS and
// a barrier. Every intermediate float is an integer below 2^24, so the result is exact on any GPU.
// compute_expected_checksums in known_answer.cpp must match it.

// One wave for each SIMD of a GCN compute unit.
const uint THREAD_COUNT = 256;
// With a single one, the compilers turn the atomic addition into a slow loop over the lanes.
const uint CHECKSUM_COUNT = 4;
layout(local_size_x = THREAD_COUNT) in;

layout(binding = 0) readonly buffer Table { uvec2 table[THREAD_COUNT]; };
layout(binding = 1) writeonly buffer Checksums { uint checksums[]; };

shared uint partials[THREAD_COUNT];
shared uint sums[CHECKSUM_COUNT];

void main() {
  const uint thread = gl_LocalInvocationID.x, group = gl_WorkGroupID.x;
  const uvec2 entry = table[thread];
  const vec4 bytes = vec4(uvec4(entry.x, entry.x >> 8, entry.x >> 16, entry.x >> 24) & 0xffu);
  partials[thread] = uint(dot(bytes, vec4(1, 3, 5, 7) + float(group))) ^ entry.y;
  if (thread < CHECKSUM_COUNT) sums[thread] = 0;
  barrier();
  atomicAdd(sums[thread % CHECKSUM_COUNT], partials[THREAD_COUNT - 1 - thread] * (2 * thread + 1));
  barrier();
  if (thread < CHECKSUM_COUNT) checksums[group * CHECKSUM_COUNT + thread] = sums[thread];
}
