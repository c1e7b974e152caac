// Reads wave-uniform floats with scalar loads. The includer defines INPUTS_BINDING.
//
// LLVM emits scalar loads only for a uniform block. llama.cpp binds a storage buffer here, which Vulkan does not
// allow, but in RADV both descriptors are the same four dwords. On GFX6 and GFX7 RADV does not vectorize loads
// beyond four dwords, so eight floats are loaded as four 64-bit integers.
//
// Writes bypass the scalar cache. Under LLVM, RADV invalidates it only at a barrier with UNIFORM_READ access, which
// patches/ggml-vulkan-own-kernels adds to every barrier.
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

layout(binding = INPUTS_BINDING) uniform Inputs { u64vec4 inputs[1 << 25]; };

mat2x4 load_input_vec8(uint index) {
  const u64vec4 pairs = inputs[index];
  return mat2x4(uintBitsToFloat(uvec4(unpackUint2x32(pairs.x), unpackUint2x32(pairs.y))),
                uintBitsToFloat(uvec4(unpackUint2x32(pairs.z), unpackUint2x32(pairs.w))));
}

// Four multiply-adds, where dot() would need an extra addition.
float accumulate_dot(float sum, vec4 a, vec4 b) { return a.w * b.w + (a.z * b.z + (a.y * b.y + (a.x * b.x + sum))); }

// Adds the dot product of eight values and the eight inputs at `index`.
float accumulate_dot(float sum, vec4 first, vec4 second, uint index) {
  const mat2x4 loaded = load_input_vec8(index);
  return accumulate_dot(accumulate_dot(sum, first, loaded[0]), second, loaded[1]);
}
