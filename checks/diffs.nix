# Every host's diffs applyDiffs to its Mesa, which for most hosts no check builds.
{
  run,
  lock,
  download,
}:
hosts:
let
  applyDiffs =
    { plan, patchFiles, ... }:
    run "diffs-mesa-${plan.versions.mesa}" {
      src = download.file lock.mesa.${plan.versions.mesa};
      patches = patchFiles (plan.build.driver_patches ++ plan.build.driver_fixes);
    } ''enter "$src" > "$out"'';
  radeonHosts = builtins.filter (host: !host.isSoftware) (builtins.attrValues hosts);
in
run "diffs" { results = map applyDiffs radeonHosts; } ''cat $results > "$out"''
