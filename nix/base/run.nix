# run NAME ATTRIBUTES SCRIPT: a derivation that runs SCRIPT in Bash, with the toolchain on PATH.
# `tools` adds other prefixes.
{ toolchain }:
name: attributes: script:
let
  prefixes = (attributes.tools or [ ]) ++ [ toolchain ];
  searchPath =
    directory: builtins.concatStringsSep ":" (map (prefix: "${prefix}/${directory}") prefixes);
in
derivation (
  {
    inherit name script toolchain;
    system = "x86_64-linux";
    builder = "${toolchain}/bin/bash";
    args = [ ./setup.sh ];
    passAsFile = [ "script" ];
    PATH = searchPath "bin";
    PKG_CONFIG_PATH = searchPath "lib/pkgconfig";
    CMAKE_PREFIX_PATH = searchPath "";
    LD_LIBRARY_PATH = searchPath "lib";
  }
  // attributes
)
