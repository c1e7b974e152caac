# What the `oldiron` command builds. It passes a directory with the host, Cargo's graph,
# model headers and external patches.
{
  inputs ? null,
  llamaSource ? null,
}:
let
  directory = /. + inputs;
  scope = import ./. (
    if inputs == null then { } else { workspaceFile = directory + "/workspace.nix"; }
  );
  host = scope.makeHost {
    plan = import (directory + "/host.nix");
    externalPatches = builtins.mapAttrs (name: _: directory + "/patches/${name}") (
      builtins.readDir (directory + "/patches")
    );
    modelHeaders =
      if builtins.readDir (directory + "/models") == { } then null else directory + "/models";
  };
in
{
  inherit (host) bundle tarball;
  inherit (scope) crateFiles;

  lockedNodeModules = builtins.mapAttrs (
    name: locked:
    scope.nodeModules {
      source = scope.llamaSource name;
      sha256 = locked.node_modules;
    }
  ) scope.lock.llama-cpp;

  unlockedNodeModules = scope.nodeModules {
    source = builtins.storePath llamaSource;
    sha256 = builtins.hashString "sha256" "not locked yet";
  };
}
