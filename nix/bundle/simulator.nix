# `bin/simulate COMMAND…` runs a command on a simulated GPU, which accepts submissions and executes nothing.
{ run }:
{ shim, env }:
let
  # `env` contains only identifiers and numbers from the catalog, so it needs no quoting.
  exports = map (name: "export ${name}=${env.${name}}\n") (builtins.attrNames env);
in
run "simulator"
  {
    inherit shim;
    gpu = builtins.toFile "gpu.sh" (builtins.concatStringsSep "" exports);
  }
  ''
    copy "$shim" "$out"
    install -Dm644 "$gpu" "$out/share/gpu.sh"
    install -D ${./simulate.sh} "$out/bin/simulate"
  ''
