# llama.cpp by upstream's own CMake files, unpatched.
{ run }:
host:
run "recipe-llama-cpp" {
  inherit (host.llama) upstream ui;
  glslc = ./glslc-wrapper.sh;
  programs = map (program: program.name) (import ../programs.nix);
  cmakeFlags = builtins.concatStringsSep "\n" host.plan.cmake_flags;
} (builtins.readFile ./llama.sh)
