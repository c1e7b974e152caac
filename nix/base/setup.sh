# shellcheck shell=bash disable=SC2154
set -euo pipefail

# Only the sandbox gives a builder a process namespace of its own.
if [[ $$ != 1 ]]; then
  echo "oldiron builds only in Nix's sandbox: set 'sandbox = true' in nix.conf" >&2
  exit 1
fi
if [[ ! -x /bin/sh ]]; then
  echo "the sandbox has no /bin/sh: set 'sandbox-paths = /bin/sh=/path/to/static/busybox' in nix.conf" >&2
  exit 1
fi

export HOME=$TMPDIR LC_ALL=C SOURCE_DATE_EPOCH=0 PYTHONHASHSEED=0 PYTHONDONTWRITEBYTECODE=1
export CFLAGS="-ffile-prefix-map=$toolchain=toolchain -ffunction-sections -fdata-sections"
export CXXFLAGS=$CFLAGS
jobs=$NIX_BUILD_CORES
((jobs > 0)) || jobs=$(nproc)

# copy FROM INTO: a folder's contents, made writable. `cp -r` sets ACLs, which the sandbox denies.
copy() {
  mkdir -p "$2"
  tar -c --mode=u+w --hard-dereference -C "$1" . | tar -x --no-same-owner -C "$2"
}

# enter SOURCE: changes to a writable copy of a folder or tarball, with $patches applied.
enter() {
  if [[ -d $1 ]]; then
    copy "$1" source
  else
    mkdir source
    tar -xf "$1" -C source --strip-components=1
  fi
  cd source
  for patch in ${patches-}; do
    patch -p1 --fuzz=0 --input="$patch"
  done
}

# shellcheck source=/dev/null
source "$scriptPath"
