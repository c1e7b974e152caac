# shellcheck shell=bash disable=SC2086,SC2154
# Builds $targets, and none of the libraries that they would be linked with.
enter "$source"
install -D "$backend" ggml/src/ggml-vulkan/CMakeLists.txt
[[ -z $webUi ]] || copy "$webUi" ui/apps/chat/dist
mapfile -t flags <<< "$cmakeFlags"
cmake -B build -G Ninja -DCMAKE_PROJECT_INCLUDE="$tuning" -DCMAKE_OPTIMIZE_DEPENDENCIES=ON \
  -DCMAKE_C_FLAGS_RELEASE="-DNDEBUG $CFLAGS" -DCMAKE_CXX_FLAGS_RELEASE="-DNDEBUG $CXXFLAGS" \
  -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF -DOPENSSL_USE_STATIC_LIBS=ON \
  -DLLAMA_BUILD_COMMIT="$commit" -DLLAMA_BUILD_IS_DEV=OFF -DLLAMA_ALL_WARNINGS=OFF \
  -DLLAMA_BUILD_{TESTS,EXAMPLES,APP}=OFF -DLLAMA_{USE_PREBUILT_UI,BUILD_UI,UI_GZIP}=OFF "${flags[@]}"
ninja -C build -j"$jobs" $targets
for target in $targets; do
  install -Dm644 -t "$out/lib" "$(find build -name "lib$target.a")"
done
