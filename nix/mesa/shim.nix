# Mesa's no-op DRM shim for amdgpu: it accepts submissions and executes nothing.
{ buildMesa }:
{ source, patches }:
buildMesa
  {
    name = "amdgpu-shim";
    inherit source patches;
    options = [
      "-Dllvm=disabled"
      "-Dtools=drm-shim"
    ];
    attributes.linkFlags = "-static-libstdc++ -static-libgcc";
  }
  ''
    ninja -j"$jobs" src/amd/drm-shim/libamdgpu_noop_drm_shim.so
    install -Ds -t "$out/lib" src/amd/drm-shim/libamdgpu_noop_drm_shim.so
    patchelf --remove-rpath "$out"/lib/*.so
  ''
