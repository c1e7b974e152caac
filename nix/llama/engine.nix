# Links llama.cpp's libraries and `engine/` into the one program behind every tool.
{ run }:
{
  name,
  source,
  objects,
  kernels,
  libraries,
}:
let
  programs = import ../programs.nix;
in
run name
  {
    inherit
      source
      objects
      libraries
      ;
    kernels = kernels.objects;
    programNames = map (program: program.name) programs;
  }
  ''
    mkdir -p "$out"/{bin,libexec}
    install -Dt objects "$objects"/*.o "$kernels"/*.o
    bash ${../../engine/link.sh} "$out/libexec/llama" "$toolchain" objects $libraries
    for program in $programNames; do
      ln -s ../libexec/llama "$out/bin/$program"
    done

    install -Dm644 -t "$out/licenses/llama.cpp" "$source"/{LICENSE,licenses/*}
    install -Dm644 "$source/vendor/cpp-httplib/LICENSE" "$out/licenses/llama.cpp/LICENSE-cpp-httplib"
  ''
