# profile.sh with the paths of a host's driver and emulator. It does not depend on the shaders.
{ run }:
host: compiler:
run "profile-kernel-${host.plan.host}-${compiler}"
  {
    inherit (host) emu;
    runtime = host.runtimeWith host.mesa host.llama.tests.runOperator;
    variables = map (name: "${name}=${host.plan.build.warm.${compiler}.${name}}") (
      builtins.attrNames host.plan.build.warm.${compiler}
    );
  }
  ''
    mapfile -t variables < <(printf '%s\n' $variables)
    declare -p toolchain emu runtime variables | sed 's/^declare -x/declare/' | cat - ${./profile.sh} > "$out"
  ''
