# A directory as NAME.tar.xz, the same bytes on any number of cores.
{ run }:
{
  name,
  directory,
  # A directory whose large files are also in `directory`. They are compressed once, for all that share them.
  runtime ? directory,
  level ? "9",
}:
let
  pack = "python3 ${./pack.py} --level ${level}";
  streams = run "compressed-${runtime.name}" {
    inherit runtime;
  } ''${pack} streams "$runtime" "$out"'';
in
run "${name}.tar.xz" {
  inherit directory streams;
  top = name;
} ''${pack} tarball "$directory" "$out" --top="$top" --streams="$streams"''
