# The bundle as it ships, computing on its emulated GPU.
{
  call,
  lock,
  makeBundle,
  models,
}:
{ host, model }:
let
  inherit (host) plan;
  isPs4 = plan.build.emulator.AMDGPU_EMU_PS4_FAULTS == "true";

  # Runs one function of on_emulator.py.
  check =
    name: function: attributes:
    call ./running.nix host "emulated-${name}" (
      {
        inherit model;
        testModels = models.forTests;
        inherit (host) emu;
        inherit (plan) compiler;
        # So that a fault in ours fails the check, and does not fall back to upstream's.
        OLDIRON_KERNELS = "own";
      }
      // attributes
    ) "python3 ${./on_emulator.py} ${function}";

  testPrograms = call ./test-programs.nix host;

  makeBundleWith =
    driver: engine:
    makeBundle {
      inherit plan;
      inherit (host) llama;
      runtime = host.runtimeWith driver engine;
      caches = { };
    };

  getCompilerChecks = compiler: {
    "emulated-bitnet-${compiler}" = check "bitnet-${compiler}" "check_bitnet" { inherit compiler; };
    "emulated-check-${compiler}" = check "check-${compiler}" "check_self_test_passes" {
      inherit compiler;
    };
    "emulated-profile-kernel-${compiler}" = (testPrograms compiler).profileKernel;
    "emulated-replay-${compiler}" = check "replay-${compiler}" "check_replay" { inherit compiler; };
    "emulated-operators-${compiler}" = (testPrograms compiler).operators 40;
    # Each type with each kind of kernel.
    "emulated-layouts-${compiler}" = (testPrograms compiler).layouts 36;
    "emulated-random-graphs-${compiler}" = (testPrograms compiler).randomGraphs 200;
    "emulated-architectures-${compiler}" = (testPrograms compiler).architectures 30;
  };

  # ACO compiles faster, and these faults are not the compiler's.
  verifier = {
    emulated-mutated-random-graphs = (testPrograms "aco").mutatedRandomGraphs;
    emulated-mutated-bitnet = check "mutated-bitnet" "check_verifier_corrects_bitnet" {
      compiler = "aco";
      bundle = makeBundleWith host.mesa (host.llama.withKernelPatches [ ./mutations.diff ]).engine;
    };
  };

  # Mesa 25.0 hangs on FLAT before it computes, and 26.1 has no wide LDS access in these shaders.
  isDefaultMesa = plan.versions.mesa == lock.defaults.mesa;
  stockAco = {
    emulated-stock-aco-fails = check "stock-aco-fails" "check_upstream_shaders_fail" {
      compiler = "aco";
      bundle = makeBundleWith host.mesa.stock host.llama.engine;
    };
  };
  onPs4.emulated-defaults = check "defaults" "check_ps4_defaults" { };

  onTarget = call ./target.nix host "emulated";
in
builtins.foldl' (all: compiler: all // getCompilerChecks compiler) {
  emulated-device-enumeration = onTarget.device-enumeration;
  emulated-output-nonempty = onTarget.output-nonempty;
} plan.compilers
// (if isPs4 then onPs4 else { })
// (if isPs4 && isDefaultMesa then stockAco // verifier else { })
