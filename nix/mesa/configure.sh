# shellcheck shell=bash disable=SC2086,SC2154
# Patches and configures Mesa, and leaves the script that follows in the build folder.
enter "$src"
export LDFLAGS="-L$toolchain/lib -L$TMPDIR ${linkFlags-}"
# Not every series has an option against SPIRV-Tools, which Mesa links only to print SPIR-V.
sed -i "s/^  'SPIRV-Tools',/  'absent',/" meson.build
meson setup build --wrap-mode=nofallback $options

# install_driver PREFIX
install_driver() {
  ninja -j"$jobs" src/amd/vulkan/libvulkan_radeon.so src/amd/vulkan/radeon_icd.x86_64.json
  install -D -t "$1/driver" src/amd/vulkan/libvulkan_radeon.so
  sed 's|"library_path": ".*/|"library_path": "./|' src/amd/vulkan/radeon_icd.x86_64.json \
    > "$1/driver/radeon_icd.x86_64.json"
  install -Dm644 -t "$1/licenses/mesa" ../docs/license.rst ../licenses/{MIT,Apache-2.0,BSL-1.0}
}

cd build || exit
