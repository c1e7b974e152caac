# Software Vulkan, laid out as the RADV build is.
{ run, prefixes }:
run "lavapipe" { inherit (prefixes) lavapipe; } ''
  install -D -t "$out/driver" "$lavapipe/lib/libvulkan_lvp.so"
  sed 's|"library_path": ".*"|"library_path": "./libvulkan_lvp.so"|' "$lavapipe"/share/vulkan/icd.d/lvp_icd*.json \
    > "$out/driver/lvp_icd.x86_64.json"
  copy "$lavapipe/licenses" "$out/licenses"
''
