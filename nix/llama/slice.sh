# shellcheck shell=bash disable=SC2086,SC2154
# Copies the paths $only of $upstream, less those in $without, and applies $diffs.
exclusions=()
for path in $without; do
  exclusions+=("--exclude=$path")
done
mkdir "$out"
tar -c --mode=u+w --hard-dereference -C "$upstream" --anchored "${exclusions[@]}" $only |
  tar -x --no-same-owner -C "$out"
for diff in $diffs; do
  patch -p1 --fuzz=0 --no-backup-if-mismatch --directory="$out" --input="$diff"
done
