# shellcheck shell=bash disable=SC2154
copy "$runtime" "$out"
copy "$model" "$out/share"
mkdir "$out/caches"
for cache in $caches; do
  copy "${cache#*=}" "$out/caches/${cache%%=*}"
done
# Copies, because the usual file systems of USB sticks do not support links.
strip --no-merge-notes -o launcher "$ironctl/bin/ironctl"
for command in ironctl $programs; do
  install -D launcher "$out/bin/$command"
done

install -Dm644 -t "$out/licenses/oldiron" "$ironctl"/licenses/*
install -m644 "$license" "$out/licenses/oldiron/LICENSE"
python3 "$listPackages" < "$packageLock" > "$out/licenses/llama.cpp/web-ui-packages.txt"
"$out/bin/ironctl" seal "$out" "$plan"
