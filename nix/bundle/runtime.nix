# Programs and a driver, stripped, with every library that they need except glibc.
{ run, toolchain }:
{
  name,
  # Each has the directory layout of the bundle.
  parts,
  # Prefixes to search for libraries, before the toolchain.
  prefixes,
}:
run name {
  inherit parts;
  prefixes = prefixes ++ [ toolchain ];
  relocateLibdrm = ./relocate_libdrm.py;
} (builtins.readFile ./runtime.sh)
