# A check that runs a host's bundle, as it ships, through the sandbox's loader.
{ run, loader }:
host: name: attributes: script:
run "${host.plan.host}-${name}"
  (
    {
      inherit (host) bundle;
      OLDIRON_LOADER = loader;
      # The toolchain's libraries must not satisfy a dependency that the bundle lacks.
      LD_LIBRARY_PATH = "";
    }
    // attributes
  )
  ''
    {
      ${script}
    } 2>&1 | tee "$out"
  ''
