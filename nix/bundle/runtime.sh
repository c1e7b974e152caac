# shellcheck shell=bash disable=SC2016,SC2154
# Merges $parts, and copies the libraries that they need from $prefixes.
for part in $parts; do
  for directory in driver libexec licenses; do
    [[ ! -d $part/$directory ]] || copy "$part/$directory" "$out/$directory"
  done
done
mkdir "$out/lib"

copy_needed_libraries() {
  local library prefix
  for library in $(patchelf --print-needed "$1"); do
    [[ $library =~ ^(ld-linux-x86-64|lib(c|m|dl|rt|pthread|util|resolv))\.so || -e $out/lib/$library ]] && continue
    for prefix in $prefixes; do
      [[ ! -e $prefix/lib/$library ]] || break
    done
    install "$prefix/lib/$library" "$out/lib/$library"
    strip "$out/lib/$library"
    copy_needed_libraries "$out/lib/$library"
  done
}
for file in "$out"/libexec/* "$out"/driver/*.so; do
  strip "$file"
  patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$file"
  copy_needed_libraries "$file"
done

python3 "$relocateLibdrm" "$out/lib"

for package in libvulkan-loader libdrm libgomp libstdcxx libzlib zstd openssl sysroot_linux-64 llvmdev elfutils; do
  for prefix in $prefixes; do
    [[ ! -d $prefix/licenses/$package ]] || copy "$prefix/licenses/$package" "$out/licenses/$package"
  done
done
