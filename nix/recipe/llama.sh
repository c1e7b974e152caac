# shellcheck shell=bash disable=SC2086,SC2154
enter "$upstream"
copy "$ui" ui/apps/chat/dist
install "$glslc" glslc
mapfile -t flags <<< "$cmakeFlags"
cmake -B build -G Ninja "${flags[@]}" -DVulkan_GLSLC_EXECUTABLE="$PWD/glslc" \
  -DCMAKE_{C,CXX}_FLAGS_RELEASE="-DNDEBUG -ffile-prefix-map=$toolchain=toolchain" \
  -DLLAMA_BUILD_{TESTS,EXAMPLES,APP}=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_UI=OFF \
  -DGGML_RPC=ON -DCMAKE_SKIP_RPATH=ON -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$toolchain/lib"
ninja -C build -j"$jobs" $programs
for program in $programs; do
  install -D -t "$out/libexec" "build/bin/$program"
done
patchelf --set-interpreter /lib64/ld-linux-x86-64.so.2 "$out"/libexec/*
mkdir "$out/lib"
cp -P build/bin/*.so* "$out/lib"
install -Dm644 -t "$out/licenses/llama.cpp" LICENSE licenses/*
