# `ironctl check` on this machine's own GPU, where a pass is never skipped, substituted or reused.
# The same two checks also run with `gpu` as "simulated" or "emulated".
{ call }:
host: gpu:
let
  attributesByGpu = {
    target = {
      # Nix reads the boot id as empty, so every evaluation is a new derivation.
      salt = builtins.currentTime;
      allowSubstitutes = false;
      preferLocalBuild = true;
      needsGpu = !host.isSoftware;
    };
    simulated.wrapper = "${host.sim}/bin/simulate";
    emulated.wrapper = "${host.emu}/bin/emulate";
  };

  check =
    name: flags:
    call ./running.nix host name attributesByGpu.${gpu} ''
      if [[ -n ''${needsGpu-} ]]; then
        source ${./gpu-in-sandbox.sh}
      fi
      ''${wrapper-} "$bundle/bin/ironctl" check ${flags}
    '';
in
{
  device-enumeration = check "device-enumeration" "--device-only";
  output-nonempty = check "output-nonempty" "";
}
