# A tiny random model of each architecture, as llama.cpp's own test writes them.
{ run, loader }:
{ source, libraries }:
run "architecture-models" { inherit source libraries loader; } ''
  # It only writes files, so it needs no GPU back end.
  echo 'extern "C" void* ggml_backend_vk_reg() { return nullptr; }' > no_vulkan.cpp
  c++ $CXXFLAGS -std=c++17 -O1 -DNDEBUG -o write-models "$source/tests/test-llama-archs.cpp" no_vulkan.cpp \
    -I"$source"/{common,include,vendor,ggml/include} -Wl,--start-group $(find $libraries -name '*.a') -Wl,--end-group \
    -Wl,--gc-sections -L"$toolchain/lib" -l:libssl.a -l:libcrypto.a -fopenmp -pthread -ldl
  mkdir "$out"
  "$loader" ./write-models --seed 1 --out "$out"
''
