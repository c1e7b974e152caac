# shellcheck shell=bash disable=SC2086,SC2154
# Defines `warm OPTIONS…`, which compiles the shaders of $models on the simulated GPU.
# The engine appends its events to the file `events`.
mkdir models
find $models -type f | while read -r model; do
  copy=models/$(basename "$model")
  cat "$model" > "$copy"
  # llama.cpp checks that the tensor data is within the file; nothing reads it.
  truncate -s 1T "$copy"
done
# llama.cpp finds the other shards of a split model from the first.
first_shards=$(find models -type f \( ! -name '*-of-*' -o -name '*-00001-of-*' \) | sort)

warm() {
  MESA_SHADER_CACHE_DISABLE=true VK_DRIVER_FILES="$runtime/driver/radeon_icd.x86_64.json" OLDIRON_ENGINE_CONFIG="$engineConfig" \
    timeout 3600 "$simulator/bin/simulate" "$loader" "$runtime/libexec/llama" warm "$@" $first_shards
}
