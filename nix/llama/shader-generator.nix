# Upstream's shader generator, and the header that declares every shader.
# No old Radeon has cooperative matrices, bfloat16 or 4-bit floats, so those stay undeclared.
{ run }:
source:
run "llama-shader-generator" { inherit source; } ''
  mkdir -p "$out"/{bin,include}
  c++ -O1 -std=c++17 -pthread -DGGML_VULKAN_INTEGER_DOT_GLSLC_SUPPORT -o "$out/bin/vulkan-shaders-gen" \
    "$source/ggml/src/ggml-vulkan/vulkan-shaders/vulkan-shaders-gen.cpp"
  "$out/bin/vulkan-shaders-gen" --output-dir spirv --target-hpp "$out/include/ggml-vulkan-shaders.hpp"
''
