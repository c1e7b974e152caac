# shellcheck shell=bash disable=SC2154
# Unpacks $crates for Cargo, and collects the licences of those that are linked in.
mkdir -p "$out/crates"
cd "$out/crates" || exit
for crate in $crates; do
  tar -xzf "$crate" --no-same-owner
  directory=$(basename "$crate" .crate)
  echo "{\"files\": {}, \"package\": \"$(sha256sum < "$crate" | cut -d' ' -f1)\"}" > "${directory#*-}/.cargo-checksum.json"
done

while read -r crate license; do
  [[ -n $crate ]] || continue
  printf '\n== %s: %s\n' "$crate" "$license"
  find "$crate" -maxdepth 1 -type f \( -iname 'licen*' -o -iname 'copy*' \) | sort | xargs -r cat
done <<< "$licenses" > "$out/crates.txt"
