{
  description = "llama.cpp for the PS4 and other old AMD GPUs, as one relocatable directory";

  outputs =
    { self }:
    builtins.mapAttrs (_: value: { x86_64-linux = value; }) (import ./nix/outputs.nix)
    // {
      lib = import ./nix/lib.nix (import ./nix { });

      templates.default = {
        path = ./templates/flake;
        description = "A bundle for your own machine, with your own patches";
      };
    };
}
