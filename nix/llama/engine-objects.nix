# Compiles `engine/`, and runs its unit tests.
{ run }:
{
  source,
  # The headers of `kernels/` that the engine may include.
  kernelHeaders,
  # The output that holds libggml-base.a.
  ggml,
}:
let
  selectFiles =
    isSelected:
    builtins.path {
      name = "engine";
      path = ../../engine;
      filter = path: _: isSelected (baseNameOf path);
    };
  configure = ''
    enter "$files"
    cmake -B build -G Ninja -DLLAMA_SOURCE="$source" -DPROGRAMS_FILE=${builtins.toFile "programs.json" (builtins.toJSON programs)} $cmakeFlags
  '';
  # Only these fields, so that a change to the launcher's other fields recompiles nothing.
  programs = map (program: { inherit (program) name entry; }) (import ../programs.nix);
in
{
  objects =
    run "engine-objects"
      {
        inherit source;
        files = selectFiles (name: builtins.match ".*[.]test[.](cpp|h)|link.sh" name == null);
        cmakeFlags = [ "-DKERNELS_HEADERS=${kernelHeaders}" ];
      }
      ''
        ${configure}
        ninja -C build -j"$jobs"
        # Nothing refers to a hook until the link, which would take none from an archive.
        mkdir "$out"
        ld -r --whole-archive build/libengine_*.a -o "$out/engine.o"
      '';

  unitTests =
    run "engine-unit-tests"
      {
        inherit source;
        files = selectFiles (name: name != "link.sh");
        cmakeFlags = [
          "-DKERNELS_HEADERS=../kernels"
          "-DGGML_BASE_LIBRARY=${ggml}/lib/libggml-base.a"
        ];
      }
      ''
        install -D ${../../kernels/testing/unit_test.h} kernels/testing/unit_test.h
        ${configure}
        ninja -C build -j"$jobs" unit_tests
        ctest --test-dir build --output-on-failure --no-tests=error --timeout 60 | tee "$out"
      '';
}
