# The web UI's packages, as npm installs them from upstream's package-lock.json.
{
  run,
  download,
  node,
}:
{ source, sha256 }:
run "llama-ui-node-modules"
  {
    inherit source;
    tools = [ node ];
    outputHashMode = "recursive";
    outputHashAlgo = "sha256";
    outputHash = sha256;
    impureEnvVars = download.proxyVariables ++ [ "npm_config_registry" ];
  }
  ''
    export NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt
    cp "$source"/ui/apps/chat/package{,-lock}.json .
    npm ci --ignore-scripts --no-audit --no-fund --libc=glibc
    rm node_modules/.package-lock.json
    copy node_modules "$out"
  ''
