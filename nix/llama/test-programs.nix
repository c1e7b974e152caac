# Programs that test the Vulkan back end, with our kernels, against the CPU. They do not ship.
{ run }:
{
  shaderClass,
  source,
  kernels,
  libraries,
}:
let
  link =
    program: kernelObjects: inputs:
    run "${program}-${shaderClass}" { inherit kernelObjects libraries source; } ''
      mkdir -p "$out/libexec"
      c++ -pie -o "$out/libexec/${program}" -I"$source/ggml/include" ${inputs} "$kernelObjects"/*.o \
        -Wl,--start-group $(find $libraries -name '*.a' | sort -t/ -k6) -Wl,--end-group \
        -Wl,--gc-sections,--as-needed,--dynamic-linker=/lib64/ld-linux-x86-64.so.2 \
        -static-libstdc++ -static-libgcc -L"$toolchain/lib" -lvulkan -fopenmp -pthread -ldl
    '';

  compile =
    file: headers:
    run "${baseNameOf file}.o" { inherit source headers; } ''
      for header in $headers; do
        ln -s "$header" "''${header#*-}"
      done
      c++ $CXXFLAGS -std=c++23 -O1 -fPIE -Wall -Wextra -Werror -isystem"$source"/{include,ggml/include,ggml/src} \
        -I. -I${kernels.allHeaders} -c ${file} -o "$out"
    '';

  linkCheck =
    program: inputs:
    link program kernels.objects "${inputs} ${compile ../../checks/force_custom_kernels.cpp [ ]}";

  backendOpsObject = run "test-backend-ops.o" { inherit source; } ''
    c++ $CXXFLAGS -std=c++17 -O1 -DNDEBUG -fPIE -I"$source/ggml/include" -c "$source/tests/test-backend-ops.cpp" -o "$out"
  '';
in
{
  # Upstream's test of each operator.
  backendOps = linkCheck "test-backend-ops" "${backendOpsObject} ${./backend-ops-choice.cpp} -Wl,--wrap={ggml_new_graph,ggml_backend_supports_op,_ZNSt13random_device9_M_getvalEv}";
  layouts = linkCheck "layouts" (compile ../../checks/layouts.cpp [ ]);
  fusions = linkCheck "fusions" (
    compile ../../checks/fusions.cpp [
      ../../checks/random_graph.h
      ../../checks/verification_log.h
    ]
  );
  architectures = linkCheck "architectures" (
    compile ../../checks/architectures.cpp [
      ../../checks/verification_log.h
      ../../engine/llama/decode.h
    ]
  );
  runOperator = link "run_operator" kernels.objectsWithoutShaders (
    compile ../../kernels/tools/run_operator.cpp [ ]
  );
}
