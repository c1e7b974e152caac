# Those of llama.cpp's programs that CMake builds only as executables, as one library.
{ run }:
{ source, march }:
let
  programs = builtins.filter (program: program ? main) (import ../programs.nix);
in
run "llama-mains-${march}" {
  inherit source march;
  mains = map (program: "${program.entry}=${program.main}") programs;
} (builtins.readFile ./mains.sh)
