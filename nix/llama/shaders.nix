# The SPIR-V for one class of GPU, as a static library.
# A shader whose glslc command line contains one of `omit` becomes an empty module, which the engine refuses to load.
{ run }:
{
  source,
  generator,
  class,
  omit,
}:
run "llama-shaders-${class}" {
  inherit source generator omit;
  glslc = ./omitting-glslc.sh;
} (builtins.readFile ./shaders.sh)
