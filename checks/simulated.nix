# The real driver on the simulated GPU: it enumerates and compiles, and computes nothing.
{ call, models }:
{ host, model }:
let
  check =
    name:
    call ./running.nix host name {
      inherit model;
      simulate = "${host.sim}/bin/simulate";
    };

  # Compiles every shipped pipeline again, and inspects the machine code.
  checkShaderCode =
    compiler: expected: attributes:
    host.warmWith compiler (
      {
        name = "${host.plan.host}-shader-code-${compiler}";
        script = ''
          RADV_DEBUG=$RADV_DEBUG,asm,cs,metashaders GGML_VK_PIPELINE_STATS=_ warm &> listing
          python3 ${./shader_code.py} listing events --expect ${toString expected} | tee "$out"
        '';
      }
      // attributes
    );

  ps4Checks = builtins.listToAttrs (
    map (compiler: {
      name = "shader-code-${compiler}";
      value = checkShaderCode compiler [ ] { };
    }) host.plan.compilers
  );
  isMesa25_0 = builtins.match "25[.]0[.].*" host.plan.versions.mesa != null;
  stockFaults = [ "wide-lds" ] ++ (if isMesa25_0 then [ "flat" ] else [ ]);
  stockAco.shader-code-in-stock-aco = checkShaderCode "aco" stockFaults {
    name = "${host.plan.host}-shader-code-stock-aco";
    runtime = host.runtimeWith host.mesa.stock host.llama.commonEngine;
    models = [ models.selfTest ];
  };
in
{
  simulated-enumeration = check "simulated-enumeration" ''
    "$simulate" "$bundle/bin/ironctl" check --device-only
  '';

  # A host with no caches compiles here, and one with caches must not.
  simulated-shaders = check "simulated-shaders" ''
    timeout 600 "$simulate" "$bundle/bin/ironctl" run --unchecked \
      llama-bench -m "$model/model.gguf" -p 128 -n 64 -r 1 | grep tg64
    "$simulate" "$bundle/bin/ironctl" warm "$model/model.gguf" |
      grep -E ': ${if host.caches == { } then "[0-9]+" else "0"} shaders compiled'
  '';
}
// (if builtins.elem "aco-narrow-lds" host.plan.patches then ps4Checks // stockAco else { })
