# Everything that is built for one plan.
{
  lock,
  prefixes,
  withMeta,
  mesaDriver,
  mesaShim,
  lavapipe,
  llamaFor,
  models,
  makeRuntime,
  makeSimulator,
  makeEmulator,
  makeBundle,
  makeTarball,
  makeRunner,
  warm,
}:
{
  plan,
  # A directory with the headers of additional models whose shaders are precompiled.
  modelHeaders ? null,
  # The directories of external patches, keyed by name.
  externalPatches ? { },
}:
let
  # The plan names each diff as PATCH/FILE.
  resolveDiffPath =
    diff: (externalPatches.${dirOf diff} or (../patches + "/${dirOf diff}")) + "/${baseNameOf diff}";
in
rec {
  inherit plan;
  patchFiles = map (
    diff:
    builtins.path {
      name = "${dirOf diff}.diff";
      path = resolveDiffPath diff;
    }
  );
  isSoftware = plan.gpu.gfx_level == null;
  withLlvm = !isSoftware && builtins.elem "llvm" plan.compilers;
  llama = llamaFor {
    inherit plan;
    patches = map resolveDiffPath plan.build.llama_patches;
  };

  mesa =
    if isSoftware then
      lavapipe
    else
      mesaDriver {
        inherit withLlvm;
        version = plan.versions.mesa;
        source = lock.mesa.${plan.versions.mesa};
        patches = patchFiles plan.build.driver_patches;
        fixes = patchFiles plan.build.driver_fixes;
      };

  libraryPrefixes =
    if isSoftware then
      [ prefixes.lavapipe ]
    else if withLlvm then
      [ prefixes.llvm ]
    else
      [ ];

  runtimeWith =
    driver: engine:
    makeRuntime {
      name = "runtime-${driver.name}";
      parts = [
        driver
        engine
      ];
      prefixes = libraryPrefixes;
    };

  shim = mesaShim {
    source = lock.mesa.${lock.defaults.mesa};
    patches = patchFiles plan.build.simulator_patches;
  };
  simulatorWith = env: makeSimulator { inherit env shim; };
  sim = simulatorWith plan.build.simulator;

  isEmulated = plan.build.emulator != { };
  emu = makeEmulator {
    simulator = sim;
    env = plan.build.simulator // plan.build.emulator;
  };

  warmWith =
    compiler: attributes:
    warm (
      {
        runtime = runtimeWith mesa llama.commonEngine;
        simulator = sim;
        env = plan.build.warm.${compiler};
        models = [
          models.selfTest
          models.commonHeaders
        ];
      }
      // attributes
    );

  packsFor =
    compiler: chip:
    let
      name = "shaders-${chip}-${compiler}";
      simulator = simulatorWith plan.build.warmed_gpus.${chip};
      commonPack = warmWith compiler { inherit name simulator; };
      modelPack = warmWith compiler {
        inherit simulator;
        name = "${name}-models";
        models = [ modelHeaders ];
        basePacks = commonPack;
      };
    in
    [ commonPack ] ++ (if modelHeaders == null then [ ] else [ modelPack ]);

  caches = builtins.mapAttrs (
    compiler: _: builtins.concatMap (packsFor compiler) (builtins.attrNames plan.build.warmed_gpus)
  ) plan.build.warm;

  runtime = runtimeWith mesa llama.engine;

  bundle = makeBundle {
    inherit
      plan
      llama
      caches
      runtime
      ;
  };

  flakeBundle = withMeta "llama.cpp for ${plan.description}" "ironctl" (
    if plan.models == [ ] then
      bundle
    else
      builtins.trace "${plan.host}: a flake cannot see the host's `models`; `oldiron build` warms them" bundle
  );

  tarball = makeTarball {
    name = plan.host;
    directory = bundle;
    inherit runtime;
    # The software bundle is for quick trials, so build time matters more than size.
    level = if isSoftware then "1" else "9";
  };

  runner = makeRunner bundle;
}
