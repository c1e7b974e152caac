# Correct output on software Vulkan, under the oldest glibc that we support and under Ubuntu 24.04's.
{
  call,
  loader,
  loaderOf,
  prefixes,
}:
{ host, model }:
let
  checkCompletion =
    name: OLDIRON_LOADER:
    call ./running.nix host name { inherit model OLDIRON_LOADER; } ''
      timeout 600 "$bundle/bin/llama-completion" -m "$model/model.gguf" -p "The capital of France is" \
        -n 4 --temp 0 -no-cnv -v > text 2> log || { cat log; false; }
      grep offloaded log | tail -n1 | grep -E 'offloaded ([0-9]+)/\1 layers to GPU'
      grep 'is Paris' text
    '';
in
{
  text-glibc-2_28 = checkCompletion "text-glibc-2.28" loader;
  text-glibc-2_39 = checkCompletion "text-glibc-2.39" (loaderOf prefixes."glibc-2.39");
  self-test = call ./running.nix host "self-test" { } ''"$bundle/bin/ironctl" check'';
}
