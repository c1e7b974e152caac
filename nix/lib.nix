# The flake's `lib`, for another flake to build its own bundles with.
scope: rec {
  inherit scope;

  # overrideScope (final: previous: { … }): this library, with some builders of nix/default.nix replaced.
  overrideScope = overlay: import ./lib.nix (scope.overrideScope overlay);

  # Everything that nix/host.nix builds, such as `bundle`, `tarball` and `emu`.
  mkHost =
    {
      # A host file.
      host,
      # Directories like those in patches/, which are applied after the built-in ones.
      patches ? [ ],
    }:
    scope.makeHost (scope.planHost { inherit host patches; });

  mkBundle = arguments: (mkHost arguments).flakeBundle;
}
