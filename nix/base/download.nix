# The two kinds of locked download. `oldiron fetch` fills the same store paths.
let
  # Nix does not read the URL when the store has the tree, so this message appears only when it is missing.
  nixTooOldMessage = "this Nix is too old to download the bootstrap: run `oldiron fetch`, or use Nix 2.26";
in
rec {
  file =
    { url, sha256, ... }:
    derivation {
      name = baseNameOf url;
      inherit url;
      system = "builtin";
      builder = "builtin:fetchurl";
      outputHashMode = "flat";
      outputHashAlgo = "sha256";
      outputHash = sha256;
      preferLocalBuild = true;
      impureEnvVars = proxyVariables;
    };

  tree =
    name:
    { url, tree, ... }:
    builtins.fetchTarball {
      inherit name url;
      sha256 = tree;
    };

  # Older versions refuse a tarball with several top-level directories.
  bootstrapTree =
    package:
    tree "${package.name}-${package.version}-${package.build}" (
      package
      // (
        if builtins.compareVersions builtins.nixVersion "2.26" < 0 then { url = nixTooOldMessage; } else { }
      )
    );

  proxyVariables = [
    "http_proxy"
    "https_proxy"
    "all_proxy"
    "no_proxy"
  ];
}
