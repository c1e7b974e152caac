# On each generation before GFX10.3, LLVM finishes with `radv-llvm-num-workgroups` and not without.
{ run, models }:
hosts:
let
  # Every host shares its driver, so this compiles only shaders.
  inherit (hosts) liverpool;

  checkGeneration =
    name:
    let
      compile =
        driver: variant: script:
        liverpool.warmWith "llvm" {
          name = "${hosts.${name}.plan.gpu.gfx_level}-llvm-${variant}";
          runtime = liverpool.runtimeWith driver liverpool.llama.commonEngine;
          simulator = hosts.${name}.sim;
          models = [ models.selfTest ];
          inherit script;
        };
    in
    [
      (compile liverpool.mesa "patched" ''
        warm
        echo "$name: $(grep -c compile_finished events) pipelines" > "$out"
      '')
      # CPU time distinguishes a hang from a slow machine: a shader compiles in under a second.
      (compile liverpool.mesa.stock "stock" ''
        (ulimit -t 12 && warm) && exit 1
        tail -n1 events | grep -q compile_started
        echo "$name: stuck after $(grep -c compile_finished events || true) pipelines" > "$out"
      '')
    ];
in
run "llvm-generations" {
  results = builtins.concatMap checkGeneration [
    "tahiti"
    "liverpool"
    "rx580"
    "vega56"
    "rx5700"
  ];
} ''cat $results | tee "$out"''
