# `ironctl` for `nix run`. NixOS has no /lib64, so it brings a loader.
{ run, loader }:
bundle:
run "run-${bundle.name}"
  {
    wrapper = ''
      #!/bin/sh
      export OLDIRON_LOADER="''${OLDIRON_LOADER:-${loader}}"
      exec ${bundle}/bin/ironctl "$@"
    '';
  }
  ''
    install -D <(printf %s "$wrapper") "$out/bin/ironctl"
  ''
