# `bin/emulate COMMAND…` runs a command on the emulated GPU. It is never an input of a bundle.
{ run, rustProgram }:
{ simulator, env }:
run "emulator"
  {
    inherit simulator;
    command = rustProgram "emulate";
    layer = rustProgram "liboldiron_preload.so";
    variables = builtins.toFile "variables.json" (builtins.toJSON env);
  }
  ''
    install -Ds -t "$out/bin" "$command/bin/emulate"
    install -D "$layer/lib/liboldiron_preload.so" "$out/lib/liboldiron_emulator.so"
    patchelf --set-rpath '$ORIGIN' "$out/lib/liboldiron_emulator.so"
    install -t "$out/lib" "$simulator/lib/libamdgpu_noop_drm_shim.so" "$toolchain/lib/libgcc_s.so.1"
    install -Dm644 "$variables" "$out/share/variables.json"
  ''
