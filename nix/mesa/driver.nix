# RADV with its C++ runtime linked in and, with `withLlvm`, LLVM's AMDGPU back end.
# The `stock` output lacks the patches that fix miscompilations, for the checks that must fail on it.
{ buildMesa, llvm }:
{
  version,
  source,
  withLlvm,
  patches,
  fixes,
}:
buildMesa {
  name = "mesa-${version}-${if withLlvm then "llvm" else "aco"}";
  inherit source patches;
  tools = if withLlvm then [ llvm ] else [ ];
  options = [
    "-Doptimization=2"
    "-Dllvm=${if withLlvm then "enabled" else "disabled"}"
    "-Dshared-llvm=disabled"
  ];
  attributes = {
    inherit fixes;
    outputs = [
      "out"
      "stock"
    ];
    linkFlags = "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL";
  };
} (builtins.readFile ./driver.sh)
