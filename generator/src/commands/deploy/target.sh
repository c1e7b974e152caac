#!/bin/sh
# What `oldiron deploy` runs on the target: ACTION DIRECTORY [ID]. A bundle or the recipe comes on standard
# input, as a tar archive.
set -eu
unset CDPATH
action=$1
case $2 in
  \~ | \~/*) directory=$HOME${2#\~} ;;
  /*) directory=$2 ;;
  *) directory=$PWD/$2 ;;
esac

fail() {
  echo "oldiron: $1" >&2
  exit 1
}

is_linked() {
  for link in current previous; do
    [ "$(readlink "$staging/../../$link")" != "releases/${staging##*/}" ] || return 0
  done
  return 1
}

# Unpacks into a new directory, which is removed on exit unless it was activated. A concurrent
# deployment skips any release that is a process's working directory.
unpack_stdin() {
  mkdir -p "$directory/$(dirname "$1")"
  staging=$(mktemp -d "$directory/$1-XXXXXX")
  trap 'is_linked || rm -rf "$staging"' EXIT
  trap 'exit 1' HUP INT PIPE TERM
  cd "$staging"
  tar -x --no-same-owner -f -
  chmod 755 .
}

install_bundle() {
  unpack_stdin "releases/$1"
  bin/ironctl install new
  grep -qs "$1" "$directory/current/manifest.json" || fail "the bundle's ironctl is damaged"
}

# The hand recipe has no ironctl. It goes beside `current`, over any older copy's files.
install_recipe() {
  unpack_stdin .recipe
  bin/llama-cli --list-devices | grep 'RADV.*LLVM' || fail "the recipe finds no GPU"
  mkdir -p "$directory/recipe"
  cp -Rlf . "$directory/recipe"
}

roll_back() {
  [ -e "$directory/previous" ] || fail "$directory holds no previous bundle"
  cd "$directory"
  # Either bundle may be damaged, or too old to read the other's manifest.
  for link in current previous; do
    # A truncated ironctl can exit with 0 and do nothing.
    if "$link/bin/ironctl" install --help 2>/dev/null | grep -qw previous; then
      "$link/bin/ironctl" install previous && return
      # Any other status is a crash, so the other bundle's ironctl is tried.
      [ $? -ne 1 ] || exit 1
    fi
  done
  fail "cannot roll back: deploy a working bundle instead"
}

case $action in
  bundle) install_bundle "$3" ;;
  recipe) install_recipe ;;
  rollback) roll_back ;;
esac
