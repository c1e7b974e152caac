# llama.cpp with its patches. `slice { only; without; unpatched; }` is a directory with the paths `only`,
# less `without`. Files that match the regular expression `unpatched` keep their upstream contents.
#
# A slice depends on just the sections of the diffs that change its files. So every part is built
# from the same patched source, and editing a patch rebuilds only the parts that can see the change.
{ run }:
{ upstream, patches }:
let
  inherit (builtins) any filter isList;

  splitSections =
    patch:
    let
      # After the preamble, the match groups of a file's header alternate with its hunks.
      fragments = builtins.split "\n(--- ([^\n\t]+)[^\n]*\n[+]{3} ([^\n\t]+)[^\n]*)" "\n${builtins.readFile patch}";
      section =
        index:
        let
          group = builtins.elemAt (builtins.elemAt fragments (2 * index + 1));
          header = {
            text = group 0;
            old = group 1;
            new = group 2;
          };
          prefixed = if header.new == "/dev/null" then header.old else header.new;
        in
        {
          inherit patch;
          file = builtins.head (builtins.match "[^/]*/(.*)" prefixed);
          text = header.text + builtins.elemAt fragments (2 * index + 2) + "\n";
        };
      count = builtins.length (filter isList fragments);
    in
    if count == 0 then
      throw "${toString patch} is not a unified diff"
    else
      builtins.genList section count;

  sections = builtins.concatMap splitSections patches;

  isUnder =
    file: path:
    file == path || builtins.substring 0 (builtins.stringLength path + 1) file == "${path}/";
  appliesTo =
    {
      only,
      without ? [ ],
      unpatched ? "",
    }:
    section:
    any (isUnder section.file) only
    && !any (isUnder section.file) without
    && builtins.match "(${unpatched})" section.file == null;
in
{
  slice =
    paths:
    run "llama-source" {
      inherit upstream;
      inherit (paths) only;
      without = paths.without or [ ];
      diffs = map (section: builtins.toFile "section.diff" section.text) (
        filter (appliesTo paths) sections
      );
    } (builtins.readFile ./slice.sh);

  # Returns `value`, unless a patch changes a file that is in none of `slices`.
  requireAllApplied =
    slices: value:
    let
      unused = filter (section: !any (paths: appliesTo paths section) slices) sections;
      first = builtins.head unused;
    in
    if unused == [ ] then
      value
    else
      throw "${toString first.patch} changes ${first.file}, which no part of a bundle is built from";
}
