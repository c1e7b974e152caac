#!/usr/bin/env bash
# link.sh OUT TOOLCHAIN OBJECTS LIBRARY_DIRECTORY...: links the engine's objects with llama.cpp.
#
# A hook is a function named __wrap_NAME, which the linker substitutes for NAME wherever
# another object file calls it.
set -euo pipefail
out=$1 toolchain=$2 objects=$3
shift 3

mapfile -t archives < <(find "$@" -name '*.a' -printf '%f %p\n' | sort | cut -d' ' -f2-)
mapfile -t hooks < <(nm --defined-only --just-symbols "$objects"/*.o | sed -n 's/^__wrap_\([^.]*\)$/\1/p')

# llama.cpp's streams call the C library from libstdc++.
called=$(nm --undefined-only --just-symbols "${archives[@]}" "$(c++ -print-file-name=libstdc++.a)" 2> /dev/null)
for hook in "${hooks[@]}"; do
  if ! grep -qxF "$hook" <<< "$called"; then
    echo "the engine's hook would never fire: llama.cpp does not call $hook from another file" >&2
    exit 1
  fi
done

# shellcheck disable=SC2016
c++ -pie -o "$out" "$objects"/*.o -Wl,--start-group "${archives[@]}" -Wl,--end-group \
  "${hooks[@]/#/-Wl,--wrap=}" \
  -Wl,--gc-sections,--as-needed,--dynamic-linker=/lib64/ld-linux-x86-64.so.2 \
  -Wl,--disable-new-dtags,-rpath,'$ORIGIN/../lib' -static-libstdc++ -static-libgcc \
  -L"$toolchain/lib" -l:libssl.a -l:libcrypto.a -lvulkan -fopenmp -pthread -ldl
