# llama.cpp for a plan. Only the CPU back end is the host's own; the long builds are shared.
{
  run,
  lock,
  llamaSource,
  patchedLlama,
  llamaLibraries,
  llamaMains,
  shaderGenerator,
  shaders,
  nodeModules,
  webUi,
  compileKernels,
  linkEngine,
  linkTestPrograms,
  writeArchitectureModels,
}:
{ plan, patches }:
let
  inherit (plan) build;
  locked = lock.llama-cpp.${plan.versions.llama_cpp};
  inherit (locked) commit;
  upstream = llamaSource plan.versions.llama_cpp;
  patched = patchedLlama { inherit upstream patches; };
  slices = import ./slices.nix;
  sources = patched.requireAllApplied (builtins.attrValues slices) (
    builtins.mapAttrs (_: patched.slice) slices
  );

  generator = shaderGenerator sources.shaderGenerator;
  ui = webUi {
    inherit commit;
    source = sources.webUi;
    modules = nodeModules {
      source = upstream;
      sha256 = locked.node_modules;
    };
  };

  hostCpu = {
    inherit (plan.cpu) march;
    flags = plan.cmake_flags;
  };
  commonCpu = {
    march = build.common_march;
    flags = build.common_cmake_flags;
  };
  part =
    cpu: name: attributes:
    llamaLibraries (
      attributes
      // {
        inherit commit;
        name = "${name}-${cpu.march}";
        cmakeFlags = cpu.flags ++ attributes.cmakeFlags;
      }
    );
  # llama-cli is a client of the server, and CMake defines its target only where the server is built.
  needsServer = target: builtins.match "llama-(cli|server)-impl" target != null;
  programTargets = builtins.catAttrs "target" (import ../programs.nix);
  serverTargets = builtins.filter needsServer programTargets;
  otherTargets = builtins.filter (target: !needsServer target) programTargets;
  onlyCore = "-DLLAMA_BUILD_COMMON=OFF";

  cpuBackend =
    cpu:
    part cpu "ggml-cpu" {
      source = sources.core;
      cmakeFlags = [ onlyCore ];
      targets = [ "ggml-cpu" ];
    };

  parts = {
    core = part commonCpu "llama-core" {
      source = sources.llama;
      cmakeFlags = [ onlyCore ];
      targets = [
        "ggml"
        "ggml-base"
        "llama"
      ];
    };
    backend = part commonCpu "ggml-vulkan" {
      source = sources.backend;
      cmakeFlags = [
        onlyCore
        "-DSHADER_HEADERS=${generator}/include"
      ];
      targets = [ "ggml-vulkan" ];
    };
    shaders = shaders {
      inherit generator;
      source = sources.shaders;
      class = build.shader_class;
      omit = build.omitted_shaders;
    };
    rpc = part commonCpu "ggml-rpc" {
      source = sources.core;
      cmakeFlags = [
        onlyCore
        "-DGGML_RPC=ON"
        "-DGGML_RPC_RDMA=OFF"
      ];
      targets = [ "ggml-rpc" ];
    };
    common = part commonCpu "llama-common" {
      source = sources.common;
      cmakeFlags = [ "-DLLAMA_BUILD_TOOLS=OFF" ];
      targets = [
        "llama-common"
        "llama-common-base"
        "cpp-httplib"
        "vendor-hash"
      ];
    };
    mtmd = part commonCpu "llama-mtmd" {
      source = sources.tools;
      cmakeFlags = [ "-DLLAMA_BUILD_SERVER=OFF" ];
      targets = [ "mtmd" ];
    };
    tools = part commonCpu "llama-tools" {
      source = sources.tools;
      cmakeFlags = [ "-DLLAMA_BUILD_SERVER=OFF" ];
      targets = otherTargets;
    };
    mains = llamaMains {
      inherit (commonCpu) march;
      source = sources.tools;
    };
    server = part commonCpu "llama-server" {
      source = sources.server;
      webUi = ui;
      cmakeFlags = [ ];
      targets = [
        "server-context"
        "llama-ui"
      ]
      ++ serverTargets;
    };
  };

  # The headers and licences.
  source = sources.server;

  linkPrograms =
    kernelPatches:
    let
      kernels = compileKernels {
        inherit generator;
        coreSource = sources.core;
        backendSource = sources.backend;
        ggml = parts.core;
        patches = kernelPatches;
      };
      compiledEngine = import ./engine-objects.nix { inherit run; } {
        inherit source;
        kernelHeaders = kernels.publicHeaders;
        ggml = parts.core;
      };
      engineFor =
        cpu:
        linkEngine {
          name = "llama-cpp-${cpu.march}-${build.shader_class}";
          inherit source kernels;
          inherit (compiledEngine) objects;
          libraries = builtins.attrValues parts ++ [ (cpuBackend cpu) ];
        };
    in
    {
      kernelUnitTests = kernels.unitTests;
      engineUnitTests = compiledEngine.unitTests;
      engine = engineFor hostCpu;
      # Runs on a build machine that is older than the host.
      commonEngine = engineFor commonCpu;
      tests = linkTestPrograms {
        shaderClass = build.shader_class;
        source = sources.backendOps;
        inherit kernels;
        libraries = [
          parts.core
          parts.backend
          parts.shaders
          (cpuBackend commonCpu)
        ];
      };
    };
in
linkPrograms [ ]
// {
  inherit
    upstream
    source
    ui
    parts
    ;
  # The same programs with faults in our kernels, for checks that must be seen to fail.
  withKernelPatches = linkPrograms;
  architectureModels = writeArchitectureModels {
    source = sources.architectureModels;
    libraries = [
      parts.core
      parts.common
      (cpuBackend commonCpu)
    ];
  };
}
