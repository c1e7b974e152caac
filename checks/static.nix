# Static checks of a bundle's files.
{
  run,
  rustProgram,
  ironctl,
  toolchain,
}:
host:
let
  check =
    name: arguments:
    run "${host.plan.host}-${name}" {
      inherit (host) bundle;
      inherit arguments;
      checker = rustProgram "oldiron-check";
    } ''"$checker/bin/oldiron-check" ${name} "$bundle" $arguments | tee "$out"'';
in
{
  linkage = check "linkage" [ ];
  store-references = check "store-references" [ ];
  # The bundle is stripped, so symbol names come from its unstripped inputs.
  instructions = check "instructions" (
    [
      "--guarded=${./guarded-functions.txt}"
      "--dispatching=${toolchain}/lib/libcrypto.a"
      "--dispatching=${toolchain}/x86_64-conda-linux-gnu/sysroot/usr/lib64/libc.a"
      "${ironctl}/bin"
      "${host.llama.engine}/libexec"
      "${host.mesa}/driver"
    ]
    ++ map (prefix: "${prefix}/lib") (host.libraryPrefixes ++ [ toolchain ])
  );
}
