# shellcheck shell=bash disable=SC2154
# KERNELS_DIRECTORY OPERATOR SHAPE…: compiles the operator's shaders and profiles it. profiler.nix defines the paths.
set -euo pipefail
kernels=$(realpath "$1")
shift
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# With an unknown operator there are none, and run_operator lists the known ones.
for shader in "$kernels/ops/${1-}"/*.comp; do
  [[ ! -f $shader ]] || LD_LIBRARY_PATH=$toolchain/lib "$toolchain/bin/glslc" --target-env=vulkan1.2 -Werror -I"$kernels" -c "$shader"
done
env "${variables[@]}" VK_DRIVER_FILES="$runtime/driver/radeon_icd.x86_64.json" MESA_SHADER_CACHE_DISABLE=true \
  "$emu/bin/emulate" --profile profile.json ${OLDIRON_LOADER:+"$OLDIRON_LOADER"} "$runtime/libexec/run_operator" "$work" "$@"
"$emu/bin/emulate" --show profile.json
