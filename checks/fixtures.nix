# What the tests in `tests/` run, in one directory.
{
  run,
  rustProgram,
  toolchain,
  loader,
  lock,
  llamaSource,
  models,
}:
{ hosts, model }:
let
  inherit (hosts) liverpool;
  links = {
    inherit model toolchain loader;
    oldiron = rustProgram "oldiron";
    llama-source = llamaSource lock.defaults.llama-cpp;
    test-models = models.forTests;
    model-headers = models.commonHeaders;
    checker = rustProgram "oldiron-check";
    liverpool = liverpool.bundle;
    liverpool-aco = hosts.liverpool-aco.bundle;
    software = hosts.software.bundle;
    stock = liverpool.runtimeWith liverpool.mesa.stock liverpool.llama.commonEngine;
    two-cards = hosts.two-cards.bundle;
    emu-two-cards = hosts.two-cards.emu;
    emu = liverpool.emu;
    sim = liverpool.sim;
    sim-tahiti = hosts.tahiti.sim;
  };
in
run "test-fixtures" { links = map (name: "${name}=${links.${name}}") (builtins.attrNames links); }
  ''
    mkdir "$out"
    for link in $links; do
      ln -s "''${link#*=}" "$out/''${link%%=*}"
    done
  ''
