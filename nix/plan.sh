# shellcheck shell=bash disable=SC2154
# Plans $host with $patches. Their original names are restored, because the plan uses them.
mkdir host patches
cat "$host" > "host/$hostName"
mapfile -t names <<< "$patchNames"
options=()
for patch in $patches; do
  directory=patches/${names[${#options[@]}]}
  copy "$patch" "$directory"
  options+=("--patch=$directory")
done
XDG_CACHE_HOME=$PWD/cache "$oldiron/bin/oldiron" plan --json "${options[@]}" "host/$hostName" > "$out"
