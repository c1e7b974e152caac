# The flake's outputs. Every file in generated/ is a host.
let
  scope = import ./. { };
  inherit (scope) run withMeta;

  planFiles = builtins.filter (file: builtins.match ".*[.]nix" file != null) (
    builtins.attrNames (builtins.readDir ./generated)
  );
  hosts = builtins.listToAttrs (
    map (file: rec {
      name = value.plan.host;
      value = scope.makeHost { plan = import (./generated + "/${file}"); };
    }) planFiles
  );
  forEachHost =
    outputs:
    builtins.foldl' (all: name: all // outputs name hosts.${name}) { } (builtins.attrNames hosts);

  oldiron = withMeta "Builds a llama.cpp bundle for an old AMD GPU" "oldiron" (
    scope.rustProgram "oldiron"
  );
  model = scope.models.smollm2 hosts.software.llama.engine;
  recipe = scope.makeRecipe hosts.liverpool;
  checks = scope.call ../checks { inherit hosts model; };

  optionalAttrs = condition: outputs: if condition then outputs else { };
  mkApp = program: {
    type = "app";
    inherit program;
  };
in
{
  packages =
    forEachHost (
      name: host:
      {
        "bundle-${name}" = host.flakeBundle;
        "tarball-${name}" = withMeta "The bundle for ${name}, as a tarball" null host.tarball;
        "mesa-${name}" = withMeta "The Vulkan driver for ${name}" null host.mesa;
        "llama-cpp-${name}" = withMeta "llama.cpp for ${name}, with no launcher" null host.llama.engine;
        "backend-ops-${name}" =
          withMeta "llama.cpp's test of each operator" null
            host.llama.tests.backendOps;
        "checks-${name}" = withMeta "Every check of ${name} that needs no GPU" null (checks.allOf host);
        "closure-${name}" = withMeta "The store closure that ${name} needs to run the checks" null (
          checks.closureFor host
        );
      }
      // optionalAttrs (!host.isSoftware) {
        "sim-${name}" = withMeta "A no-op simulator of ${name}'s GPU" "simulate" host.sim;
      }
      // optionalAttrs host.isEmulated {
        "emu-${name}" = withMeta "An emulator of ${name}'s GPU" "emulate" host.emu;
        "operators-${name}" = withMeta "Every operator, tested on the emulated ${name}" null (
          checks.operatorsOf host
        );
        "fusions-${name}" =
          withMeta "Every architecture and 1,000 random graphs, tested on the emulated ${name}" null
            (checks.fusionsOf host);
      }
    )
    // {
      inherit oldiron;
      default = oldiron;
      llvm = withMeta "The LLVM that the driver is linked with" null scope.llvm;
      meson = withMeta "The toolchain's Meson" "meson" (
        run "meson" { } ''mkdir -p "$out/bin" && ln -s "$toolchain/bin/meson" "$out/bin"''
      );
      model-smollm2-135m = withMeta "SmolLM2-135M-Instruct at Q4_K_M" null model;
      recipe-liverpool = withMeta "The hand recipe that bundles are compared with" null recipe;
      tarball-recipe-liverpool = withMeta "The hand recipe, as a tarball" null (
        scope.makeTarball {
          name = "recipe-liverpool";
          directory = recipe;
        }
      );
      llvm-generations = withMeta "LLVM's results on each GPU generation" null checks.llvmGenerations;
      test-fixtures = withMeta "The inputs of the test suite" null checks.fixtures;
    };

  formatter = withMeta "Formats Nix files" "format-nix" (scope.rustProgram "format-nix");

  apps = forEachHost (
    name: host: {
      ${name} = mkApp "${host.runner}/bin/ironctl";
      "bundle-${name}" = mkApp "${host.runner}/bin/ironctl";
    }
  );

  checks = checks.flakeChecks;

  devShells.default = run "oldiron-shell" {
    tools = [
      scope.rust
      scope.llvm
      scope.prefixes.linters
    ];
    # The toolchain's glibc must reach what is built here, and not the machine's own programs.
    LD_LIBRARY_PATH = "";
    RUSTFLAGS = "-Clinker-features=-lld -Clink-arg=-Wl,--disable-new-dtags,-rpath,${scope.toolchain}/lib";
    outputs = [ "out" ];
  } ''touch "$out"'';
}
