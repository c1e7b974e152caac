# Configures Mesa for RADV alone, then runs `script` in its build directory.
{ run, download }:
{
  name,
  source,
  patches,
  tools ? [ ],
  options,
  attributes ? { },
}:
script:
run name (
  attributes
  // {
    inherit patches tools;
    src = download.file source;
    options = [
      "-Dbuildtype=release"
      "-Db_ndebug=true"
      "-Dvulkan-drivers=amd"
      "-Dgallium-drivers="
      "-Dplatforms="
      "-Dvideo-codecs="
      "-Dopengl=false"
      "-Ddraw-use-llvm=false"
    ]
    ++ map (feature: "-D${feature}=disabled") [
      "glx"
      "egl"
      "gbm"
      "gles1"
      "gles2"
      "xlib-lease"
      "xmlconfig"
      "expat"
      "zstd"
      "valgrind"
      "libunwind"
    ]
    ++ options;
  }
) (builtins.readFile ./configure.sh + script)
