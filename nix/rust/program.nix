# One of the workspace's programs, statically linked, or one of its shared libraries (`libNAME.so`).
# It is built from only the members and crates that it needs, and the crates are compiled in a separate derivation.
{
  run,
  rust,
  crateFiles,
  workspace,
}:
name:
let
  program = workspace.${name};
  crates = builtins.attrNames program.crates;
  linked = builtins.filter (crate: program.crates.${crate} != null) crates;

  hasPrefix = prefix: text: builtins.substring 0 (builtins.stringLength prefix) text == prefix;

  # The source tree restricted to `entries`, which are relative to its root, and without tests.
  slice =
    entries:
    let
      entryPaths = map (entry: toString ../.. + "/${entry}") entries;
    in
    builtins.path {
      name = "source";
      path = ../..;
      filter =
        path: _:
        let
          isEntryOrAncestor = builtins.any (entry: hasPrefix "${path}/" "${entry}/") entryPaths;
          isDescendant = builtins.any (entry: hasPrefix "${entry}/" path) entryPaths;
        in
        isEntryOrAncestor || isDescendant && builtins.match "tests|__pycache__" (baseNameOf path) == null;
    };

  manifests = map (member: "${member}/Cargo.toml") program.members ++ [
    "Cargo.toml"
    "Cargo.lock"
  ];
  # The rest of checks/ is Nix, C++ and Python.
  sources = map (member: if member == "checks" then "checks/src" else member) program.members;

  vendor = run "${name}-vendor" {
    crates = map (crate: crateFiles.${crate}) crates;
    licenses = builtins.concatStringsSep "\n" (
      map (crate: "${crate} ${program.crates.${crate}}") linked
    );
  } (builtins.readFile ./vendor.sh);

  cargo =
    step: attributes: script:
    run step (
      attributes
      // {
        inherit vendor rust;
        inherit (program) package;
        tools = [ rust ];
        members = builtins.toJSON program.members;
        staticLinker = if isLibrary then "" else ./static-cc.sh;
      }
    ) (builtins.readFile ./cargo.sh + script);

  isLibrary = builtins.match "lib.*[.]so" name != null;

  compiledCrates =
    cargo "${name}-crates"
      {
        src = slice manifests;
        inherit (program) roots;
      }
      ''
        for root in $roots; do
          install -D <(echo 'fn main() {}') "$root"
        done
        build_package
        rm -r target/*/release/.fingerprint/oldiron*
        copy target "$out"
      '';
in
cargo name
  {
    inherit compiledCrates;
    src = slice (sources ++ manifests);
    OLDIRON_EMBED_ROOT = slice program.embeds;
  }
  ''
    copy "$compiledCrates" target
    build_package
    install -D -t "$out/${if isLibrary then "lib" else "bin"}" target/*/release/"$name"
    install -Dm644 -t "$out/licenses" "$vendor/crates.txt"
  ''
