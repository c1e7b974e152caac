#!/bin/sh
# Runs a command on a simulated GPU, which accepts submissions and executes nothing.
[ $# -gt 0 ] || { echo "usage: simulate COMMAND..." >&2; exit 2; }
here=$(cd "${0%/*}" && pwd -P)
# shellcheck source=/dev/null
. "$here/../share/gpu.sh"
export LD_PRELOAD="$here/../lib/libamdgpu_noop_drm_shim.so${LD_PRELOAD:+:$LD_PRELOAD}"
exec "$@"
