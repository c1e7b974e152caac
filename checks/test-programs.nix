# The checks that run a test program of `nix/llama/test-programs.nix` on a host's driver and emulated GPU.
{
  call,
  run,
  loader,
}:
host: compiler:
let
  # `script` gets the command that runs the program as its last arguments.
  runProgram =
    name: program: attributes: script:
    run "${host.plan.host}-${name}-${compiler}"
      (
        host.plan.build.warm.${compiler}
        // {
          inherit loader;
          inherit (host) emu;
          runtime = host.runtimeWith host.mesa program;
        }
        // attributes
      )
      ''
        export VK_DRIVER_FILES=$runtime/driver/radeon_icd.x86_64.json
        command=(timeout 7200 "$emu/bin/emulate" "$loader" "$runtime"/libexec/*)
        ${script} | tee "$out"
      '';
  inherit (host.llama) tests;
  mutated = host.llama.withKernelPatches [ ./mutations.diff ];
  judge = check: ''python3 ${./fusion_checks.py} ${check} "''${command[@]}"'';
in
{
  # llama.cpp's own test of each operator against the CPU. One case in `samplePeriod` runs.
  operators =
    samplePeriod:
    runProgram "backend-ops" tests.backendOps {
      OPS_LARGEST = 16384;
      OPS_ONE_IN = samplePeriod;
      OPS_SEED = 1;
    } ''python3 ${./backend_ops.py} "''${command[@]}"'';

  layouts =
    matrixCount: runProgram "layouts" tests.layouts { } ''"''${command[@]}" 1 ${toString matrixCount}'';

  randomGraphs =
    graphCount:
    runProgram "random-graphs" tests.fusions { inherit graphCount; } (judge "check_random_graphs");

  mutatedRandomGraphs = runProgram "mutated-random-graphs" mutated.tests.fusions { } (
    judge "check_mutated_random_graphs"
  );

  # What scripts/profile-kernel runs.
  profileKernel =
    run "${host.plan.host}-profile-kernel-${compiler}"
      {
        profiler = call ../kernels/tools/profiler.nix host compiler;
        kernels = ../kernels;
        OLDIRON_LOADER = loader;
      }
      ''
        bash "$profiler" "$kernels" matmul q4_k 1024 512 1 | tee "$out"
        bash "$profiler" "$kernels" attention 128 16 8 1024 1 | tee -a "$out"
        grep -q gcn_gemv_q4_K_x1 "$out"
        grep -q gcn_attention_v128 "$out"
      '';

  # One model in `samplePeriod` runs.
  architectures =
    samplePeriod:
    runProgram "architectures" tests.architectures {
      inherit samplePeriod;
      models = host.llama.architectureModels;
    } (judge "check_architectures");
}
