# Builds some of llama.cpp's static libraries from a slice of its source.
{ run }:
{
  name,
  source,
  commit,
  cmakeFlags,
  targets,
  webUi ? "",
}:
run name {
  inherit source targets webUi;
  backend = ./vulkan-backend.cmake;
  tuning = ./compile-time.cmake;
  # One to a line: a flag may hold spaces.
  cmakeFlags = builtins.concatStringsSep "\n" cmakeFlags;
  commit = builtins.substring 0 9 commit;
} (builtins.readFile ./libraries.sh)
