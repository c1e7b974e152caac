# The models that `models/` writes. Each derivation sees only the scripts that it imports.
{
  run,
  lock,
  download,
  llamaSource,
}:
let
  writerScripts = [
    "gguf_writer.py"
    "architectures.py"
  ];
  python =
    name: scripts: attributes: script:
    run name
      (
        attributes
        // {
          scripts = builtins.path {
            name = "models";
            path = ../models;
            filter = path: _: builtins.elem (baseNameOf path) (scripts ++ writerScripts);
          };
          source = llamaSource lock.defaults.llama-cpp;
        }
      )
      ''
        export PYTHONPATH=$source/gguf-py
        mkdir "$out"
        ${script}
      '';
in
{
  selfTest = python "model-self-test" [ "self_test.py" ] { } ''
    python3 "$scripts/self_test.py" "$out/self-test.gguf"
  '';

  forTests = python "models-for-tests" [ "test_models.py" "self_test.py" ] { } ''
    python3 "$scripts/test_models.py" "$out"
  '';

  commonHeaders = python "model-headers" [ "precompiled_headers.py" "shapes.py" ] { } ''
    python3 "$scripts/precompiled_headers.py" "$out"
  '';

  smollm2 =
    llama:
    python "model-smollm2-135m" [ "smollm2.py" ]
      {
        inherit llama;
        files = map download.file (builtins.attrValues lock.models.smollm2-135m);
      }
      ''
        for file in $files; do
          name=$(basename "$file")
          ln -s "$file" "''${name#*-}"
        done
        python3 "$scripts/smollm2.py" . f16.gguf
        "$toolchain/lib/ld-linux-x86-64.so.2" "$llama/bin/llama-quantize" f16.gguf "$out/model.gguf" Q4_K_M
      '';
}
