# Every builder, each called with the others that it names.
{
  workspaceFile ? ./generated/cargo/workspace.nix,
  # Each is `final: previous: { … }`, and replaces some of them.
  overlays ? [ ],
}:
let
  scope = builtins.foldl' (previous: overlay: previous // overlay scope previous) builders overlays;
  inherit (scope) lock download prefixes;
  call = file: import file (builtins.intersectAttrs (builtins.functionArgs (import file)) scope);

  builders = {
    inherit call;
    overrideScope =
      overlay:
      import ./. {
        inherit workspaceFile;
        overlays = overlays ++ [ overlay ];
      };

    lock = builtins.fromJSON (builtins.readFile ../sources.lock);
    download = import ./base/download.nix;
    bootstrap = call ./base/bootstrap.nix;
    prefixes = call ./base/conda.nix;
    inherit (prefixes)
      toolchain
      llvm
      rust
      node
      ;
    run = call ./base/run.nix;
    loaderOf = call ./glibc.nix;
    loader = scope.loaderOf scope.toolchain;
    withMeta = import ./meta.nix;

    buildMesa = call ./mesa/build.nix;
    mesaDriver = call ./mesa/driver.nix;
    mesaShim = call ./mesa/shim.nix;
    lavapipe = call ./mesa/lavapipe.nix;

    llamaSource =
      name: download.tree "llama.cpp-${lock.llama-cpp.${name}.commit}" lock.llama-cpp.${name};
    patchedLlama = call ./llama/source.nix;
    shaderGenerator = call ./llama/shader-generator.nix;
    shaders = call ./llama/shaders.nix;
    nodeModules = call ./llama/node-modules.nix;
    webUi = call ./llama/web-ui.nix;
    llamaLibraries = call ./llama/libraries.nix;
    llamaMains = call ./llama/mains.nix;
    compileKernels = call ./llama/kernels.nix;
    linkEngine = call ./llama/engine.nix;
    linkTestPrograms = call ./llama/test-programs.nix;
    writeArchitectureModels = call ./llama/architecture-models.nix;
    llamaFor = call ./llama;
    models = call ./models.nix;

    workspace = import workspaceFile;
    crateFiles = call ./rust/crates.nix;
    rustProgram = call ./rust/program.nix;
    ironctl = scope.rustProgram "ironctl";

    makeRuntime = call ./bundle/runtime.nix;
    makeSimulator = call ./bundle/simulator.nix;
    makeEmulator = call ./emulator;
    makeBundle = call ./bundle/bundle.nix;
    makeTarball = call ./bundle/tarball.nix;
    makeRunner = call ./bundle/runner.nix;
    warm = call ./bundle/warm.nix;
    makeRecipe = call ./recipe;
    planHost = call ./plan.nix;
    makeHost = call ./host.nix;
  };
in
scope
