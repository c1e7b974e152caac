# shellcheck shell=bash disable=SC2086,SC2154
# Compiles each shader in all its variants, into one library.
copy "$source/ggml/src/ggml-vulkan/vulkan-shaders" glsl
install "$glslc" glslc
cp "$generator"/include/* .
mkdir spirv
basename -a glsl/*.comp | xargs -P"$jobs" -I{} "$generator/bin/vulkan-shaders-gen" --glslc ./glslc \
  --source glsl/{} --output-dir spirv --target-hpp ggml-vulkan-shaders.hpp --target-cpp {}.cpp
printf '%s\n' ./*.cpp | xargs -P"$jobs" -n1 c++ $CXXFLAGS -fPIC -c
mkdir -p "$out/lib"
ar rcD "$out/lib/libggml-vulkan-shaders.a" ./*.o
