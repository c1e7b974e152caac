# Unpacks just enough of the toolchain to run its Python, with old packages that Nix itself can unpack.
{ lock, download }:
let
  unpackTools = builtins.listToAttrs (
    map (package: {
      inherit (package) name;
      value = download.bootstrapTree package;
    }) lock.conda.bootstrap.packages
  );
  glibc = "${unpackTools.sysroot_linux-64}/x86_64-conda-linux-gnu/sysroot/lib64";
  isNeeded =
    package:
    builtins.elem package.name [
      "sysroot_linux-64"
      "python"
      "libpython"
      "libzlib"
      "bzip2"
      "zstd"
    ];
in
derivation {
  name = "bootstrap";
  system = "x86_64-linux";
  builder = "/bin/sh";
  args = [
    "-ec"
    ''
      start="${glibc}/ld-linux-x86-64.so.2 --library-path ${glibc}:${unpackTools.libzlib}/lib:${unpackTools.libiconv}/lib"
      for package in $packages; do
        $start ${unpackTools.unzip}/bin/unzip -p "$package" 'pkg-*' |
          $start ${unpackTools.zstd}/bin/zstd -dc > package.tar
        $start ${unpackTools.tar}/bin/tar -xf package.tar --no-same-owner --one-top-level="$out"
      done
    ''
  ];
  packages = map download.file (builtins.filter isNeeded lock.conda.toolchain.packages);
}
