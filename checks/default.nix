# Gathers the checks. `nix flake check` builds those of the hosts in `builtHosts`, and evaluates the rest.
{
  call,
  run,
  toolchain,
  lock,
  download,
  llamaSource,
}:
{ hosts, model }:
let
  builtHosts = [
    "liverpool"
    "liverpool-aco"
    "software"
  ];

  prefixNames =
    host: checks:
    builtins.listToAttrs (
      map (name: {
        name = "${host.plan.host}-${name}";
        value = checks.${name};
      }) (builtins.attrNames checks)
    );

  getHostChecks =
    host:
    prefixNames host (
      call ./static.nix host
      // call (if host.isSoftware then ./software.nix else ./simulated.nix) { inherit host model; }
      // (if host.isEmulated then call ./emulated.nix { inherit host model; } else { })
    );

  # liverpool's driver runs these under both compilers.
  duplicateChecks = map (name: "liverpool-aco-${name}") [
    "emulated-architectures-aco"
    "emulated-bitnet-aco"
    "emulated-defaults"
    "emulated-device-enumeration"
    "emulated-layouts-aco"
    "emulated-mutated-bitnet"
    "emulated-mutated-random-graphs"
    "emulated-operators-aco"
    "emulated-output-nonempty"
    "emulated-profile-kernel-aco"
    "emulated-random-graphs-aco"
    "emulated-replay-aco"
    "emulated-stock-aco-fails"
    "shader-code-aco"
    "shader-code-in-stock-aco"
  ];

  withoutHardware = removeAttrs (builtins.foldl' (all: name: all // getHostChecks hosts.${name}) {
    diffs = call ./diffs.nix hosts;
    lint = call ./lint.nix;
    engine-unit-tests = hosts.liverpool.llama.engineUnitTests;
    kernel-unit-tests = hosts.liverpool.llama.kernelUnitTests;
  } builtHosts) duplicateChecks;

  # Empty without --impure.
  targetName = builtins.getEnv "OLDIRON_TARGET";
  target =
    hosts.${targetName}
      or (throw "OLDIRON_TARGET is `${targetName}`; the hosts are: ${toString (builtins.attrNames hosts)}");
  simulateValue = builtins.getEnv "OLDIRON_SIMULATE";
  simulates =
    if builtins.match "(0|false|no|off)?" simulateValue != null then
      false
    else
      builtins.match "1|true|yes|on" simulateValue != null
      || throw "OLDIRON_SIMULATE is `${simulateValue}`, not 1, true, yes, on, 0, false, no or off";
  targetGpu = if simulates && !target.isSoftware then "simulated" else "target";

  listPaths = name: paths: run name { inherit paths; } ''printf '%s\n' $paths > "$out"'';

  sweepTestPrograms =
    name: selectChecks: host:
    listPaths "${name}-${host.plan.host}" (
      builtins.concatMap (
        compiler: selectChecks (call ./test-programs.nix host compiler)
      ) host.plan.compilers
    );
in
{
  flakeChecks =
    if targetName == "" then
      builtins.trace "No hardware is tested. On the target, run: OLDIRON_TARGET=HOST nix flake check --impure" withoutHardware
    else
      withoutHardware // prefixNames target (call ./target.nix target targetGpu);

  allOf = host: listPaths "checks-${host.plan.host}" (builtins.attrValues (getHostChecks host));

  # All that a target needs in its store to run the flake's checks and compile nothing.
  closureFor =
    host:
    listPaths "closure-${host.plan.host}" (
      builtins.attrValues withoutHardware
      ++ [
        host.runner
        toolchain
      ]
      ++ map download.bootstrapTree lock.conda.bootstrap.packages
      ++ map (it: llamaSource it.plan.versions.llama_cpp) (builtins.attrValues hosts)
    );

  operatorsOf = sweepTestPrograms "operators" (programs: [
    (programs.operators 1)
    (programs.layouts 360)
  ]);

  fusionsOf = sweepTestPrograms "fusions" (programs: [
    (programs.architectures 1)
    (programs.randomGraphs 1000)
  ]);

  # For scripts/sweep.
  llvmGenerations = call ./generations.nix hosts;

  fixtures = call ./fixtures.nix { inherit hosts model; };
}
