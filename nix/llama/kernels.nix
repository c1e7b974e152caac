# `kernels/`, as parts that each see only their own files.
{ run }:
{
  # Slices of llama.cpp, without and with its Vulkan back end.
  coreSource,
  backendSource,
  generator,
  # The output that holds libggml-base.a.
  ggml,
  # Diffs of the planners, for checks that must be seen to fail.
  patches,
}:
let
  # The files whose paths within `kernels/` match.
  selectFiles =
    pattern:
    builtins.path {
      name = "kernels";
      path = ../../kernels;
      filter =
        path: type:
        type == "directory" || builtins.match "${toString ../../kernels}/(${pattern})" path != null;
    };
  headers = "(core|ops|repack|verify)/.*[.]h|kernels.h";

  build =
    name: pattern: attributes: script:
    run name
      (
        {
          source = coreSource;
          files = selectFiles "CMakeLists.txt|${pattern}";
          cmakeFlags = [ ];
        }
        // attributes
      )
      ''
        enter "$files"
        cmake -B build -G Ninja -DLLAMA_SOURCE="$source" $cmakeFlags
        ninja -C build -j"$jobs"
        ${script}
      '';
  buildLibrary =
    name: pattern: attributes:
    build name pattern attributes ''install -Dm644 -t "$out" build/*.a'';

  core = buildLibrary "kernels-core" "${headers}|(core|ops|repack|verify)/[^.]*[.]cpp" {
    inherit patches;
  };
  vulkan = buildLibrary "kernels-vulkan" "${headers}|ggml_vulkan/.*" {
    source = backendSource;
    cmakeFlags = [ "-DSHADER_HEADERS=${generator}/include" ];
  };
  shaders =
    buildLibrary "kernels-shaders" ".*([.]comp|[.]glsl|interface.h)|core/(variant.h|shaders.cpp.in)"
      { };

  # The back end's references to the hooks are weak, so it would take nothing from an archive.
  joinLibraries =
    libraries:
    run "kernels" { inherit libraries; } ''
      mkdir "$out"
      ld -r --whole-archive $(find $libraries -name '*.a') -o "$out/kernels.o"
    '';
in
{
  objects = joinLibraries [
    core
    vulkan
    shaders
  ];
  # For a program that loads the shaders itself.
  objectsWithoutShaders = joinLibraries [
    core
    vulkan
  ];
  publicHeaders = selectFiles "kernels.h|core/(self_test|settings).h";
  allHeaders = selectFiles ".*[.]h";
  unitTests = build "kernels-unit-tests" "(core|ops|repack|verify|testing)/.*[.](h|cpp|glsl)" {
    cmakeFlags = [ "-DGGML_BASE_LIBRARY=${ggml}/lib/libggml-base.a" ];
  } ''ctest --test-dir build --output-on-failure --no-tests=error | tee "$out"'';
}
