# The relocatable bundle directory.
{
  run,
  ironctl,
  models,
}:
{
  plan,
  runtime,
  llama,
  # Directories of packs, by compiler.
  caches,
}:
run "bundle-${plan.host}" {
  inherit runtime ironctl;
  plan = builtins.toFile "plan.json" (builtins.toJSON plan);
  programs = map (program: program.name) (import ../programs.nix);
  model = models.selfTest;
  caches = builtins.concatMap (compiler: map (packs: "${compiler}=${packs}") caches.${compiler}) (
    builtins.attrNames caches
  );
  license = ../../LICENSE;
  packageLock = "${llama.source}/ui/apps/chat/package-lock.json";
  listPackages = ./list_packages.py;
  allowedReferences = [ ];
} (builtins.readFile ./bundle.sh)
