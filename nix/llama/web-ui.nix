# The server's web UI, built from its source.
{ run, node }:
{
  source,
  modules,
  commit,
}:
run "llama-web-ui" {
  inherit source modules;
  tools = [ node ];
  LLAMA_BUILD_NUMBER = builtins.substring 0 9 commit;
} (builtins.readFile ./web-ui.sh)
