# Plans a host file while Nix evaluates, and returns the arguments of `makeHost`.
{ run, rustProgram }:
{ host, patches }:
let
  # The last component of `path`, without the hash prefix if `path` is a store object.
  getBaseName =
    path:
    let
      name = builtins.unsafeDiscardStringContext (baseNameOf path);
    in
    if dirOf (toString path) == builtins.storeDir then builtins.substring 33 (-1) name else name;
  # The original name may contain characters that are invalid in a store path.
  copyToStore =
    path:
    builtins.path {
      inherit path;
      name = "input";
    };

  planJson = run "plan.json" {
    oldiron = rustProgram "oldiron";
    host = copyToStore host;
    hostName = getBaseName host;
    patches = map copyToStore patches;
    patchNames = builtins.concatStringsSep "\n" (map getBaseName patches);
  } (builtins.readFile ./plan.sh);
in
{
  plan = builtins.fromJSON (builtins.readFile planJson);
  externalPatches = builtins.listToAttrs (
    map (directory: {
      name = getBaseName directory;
      value = directory;
    }) patches
  );
}
