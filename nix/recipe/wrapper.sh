#!/bin/sh
# Sets the recipe's four variables, and starts the tool that this file is named after.
self=$(readlink -f "$0")
root=${self%/bin/*}

model=none
previous=
for argument; do
  case $previous in -m | --model) model=${argument##*/} ;; esac
  previous=$argument
done

export LD_LIBRARY_PATH="$root/lib"
export VK_DRIVER_FILES="$root/driver/radeon_icd.x86_64.json"
export RADV_DEBUG=llvm
export MESA_SHADER_CACHE_DIR="${XDG_CACHE_HOME:-$HOME/.cache}/oldiron-recipe/$model"
mkdir -p "$MESA_SHADER_CACHE_DIR"
exec "$root/libexec/${self##*/}" "$@"
