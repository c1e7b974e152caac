# Each crate of Cargo.lock, by `NAME-VERSION`, as Cargo itself downloads it.
{
  run,
  rust,
  download,
}:
let
  locked = (builtins.fromTOML (builtins.readFile ../../Cargo.lock)).package;

  fetch = crate: rec {
    name = "${crate.name}-${crate.version}";
    value = run "${name}.crate" {
      inherit (crate) version;
      crate = crate.name;
      lock = ../../Cargo.lock;
      tools = [ rust ];
      outputHashMode = "flat";
      outputHashAlgo = "sha256";
      outputHash = crate.checksum;
      impureEnvVars = download.proxyVariables;
    } (builtins.readFile ./fetch-crate.sh);
  };
in
builtins.listToAttrs (map fetch (builtins.filter (crate: crate ? checksum) locked))
