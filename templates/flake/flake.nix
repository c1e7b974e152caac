{
  description = "llama.cpp for my machine";

  # Name your copy here, or once with `nix registry add oldiron PATH-OR-URL`.
  inputs.oldiron.url = "flake:oldiron";

  outputs =
    { self, oldiron }:
    {
      packages.x86_64-linux.default = oldiron.lib.mkBundle {
        host = ./mine.yaml;
        patches = [ ./my-patch ];
      };

      formatter = oldiron.formatter;
    };
}
