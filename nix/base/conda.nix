# Each package set of the lock, as one prefix.
{
  lock,
  download,
  bootstrap,
}:
let
  glibc = "${bootstrap}/x86_64-conda-linux-gnu/sysroot/lib64";
  loader = "${glibc}/ld-linux-x86-64.so.2";
  libraries = "${glibc}:${bootstrap}/lib";

  assemble =
    name: set:
    derivation {
      inherit name;
      system = "x86_64-linux";
      builder = loader;
      args = [
        "--library-path"
        libraries
        "${bootstrap}/bin/python3"
        ./assemble.py
      ];
      PYTHONHOME = bootstrap;
      PYTHONUTF8 = "1";
      zstd = "${loader} --library-path ${libraries} ${bootstrap}/bin/zstd";
      packages = map download.file set.packages;
      base = if set ? extends then prefixes.${set.extends} else "";
      # The other sets only provide libraries.
      runnable = name == "toolchain" || set ? extends;
    };

  prefixes = builtins.mapAttrs assemble (removeAttrs lock.conda [ "bootstrap" ]);
in
prefixes
