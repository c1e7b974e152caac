# The hand recipe, from the same sources: plain release builds, shared LLVM, all shaders, one patch.
# It is the baseline of the benchmarks, and a fallback with none of our own code in it.
{
  run,
  lock,
  llvm,
  buildMesa,
  makeRuntime,
  call,
}:
host:
let
  mesa = buildMesa {
    name = "recipe-mesa";
    source = lock.mesa.${host.plan.versions.mesa};
    patches = host.patchFiles [ "radv-llvm-num-workgroups/patch.diff" ];
    tools = [ llvm ];
    options = [
      "-Dllvm=enabled"
      "-Dshared-llvm=enabled"
    ];
  } ''install_driver "$out"'';

  llama = call ./llama.nix host;

  runtime = makeRuntime {
    name = "recipe-runtime";
    parts = [
      mesa
      llama
    ];
    prefixes = [
      llama
      llvm
    ];
  };
in
run "recipe-${host.plan.host}"
  {
    inherit runtime;
    wrapper = ./wrapper.sh;
    allowedReferences = [ ];
  }
  ''
    copy "$runtime" "$out"
    for tool in "$out"/libexec/*; do
      install -D "$wrapper" "$out/bin/$(basename "$tool")"
    done
  ''
