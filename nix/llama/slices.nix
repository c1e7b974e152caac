# The paths of llama.cpp's source that each part is built from. A part sees nothing else.
let
  vulkan = "ggml/src/ggml-vulkan";
  glsl = "${vulkan}/vulkan-shaders";
  addPaths = paths: slice: slice // { only = slice.only ++ paths; };
in
rec {
  # The minimum with which upstream's CMake files configure.
  core = {
    only = [
      "CMakeLists.txt"
      "LICENSE"
      "cmake"
      "ggml"
      "include"
      "licenses"
      "src"
      "vendor"
    ];
    without = [ vulkan ];
    # CMake needs these files to exist, but only `llama` compiles them.
    unpatched = "src/.*[.]cpp";
  };
  llama = removeAttrs core [ "unpatched" ];
  backend = core // {
    without = [
      glsl
      "${vulkan}/CMakeLists.txt"
    ];
  };
  common = addPaths [ "common" ] core;
  tools = addPaths [ "tools" ] common // {
    without = [
      vulkan
      "tools/cli"
      "tools/server"
    ];
  };
  server = addPaths [ "scripts" "tools" "ui" ] common;
  shaderGenerator.only = [ "${glsl}/vulkan-shaders-gen.cpp" ];
  shaders = {
    only = [ glsl ];
    without = [ "${glsl}/CMakeLists.txt" ];
  };
  webUi.only = [ "ui" ];
  backendOps = addPaths [ "tests/test-backend-ops.cpp" ] core;
  architectureModels = addPaths [ "tests/test-llama-archs.cpp" ] common;
}
