# Precompiles shaders on the simulated GPU, into one pack. The launcher is not an input, so editing it
# recompiles no shader.
{ run, loader }:
{
  name,
  runtime,
  simulator,
  env,
  # Directories of GGUF files or of their headers.
  models,
  # Packs whose shaders are left out of this one.
  basePacks ? "",
  # Runs with `warm` defined.
  script ? ''
    mkdir "$out"
    warm --pack "$out/$name.pack"
  '',
}:
let
  # The field `name` of the engine's configuration, if `env` sets `variable`.
  fieldFrom =
    variable: name: parse:
    if env ? ${variable} then { ${name} = parse env.${variable}; } else { };

  # An `EngineConfig` of crates/protocol, which a launcher would otherwise write.
  engineConfig = {
    events_file = "events";
    shader_pack_directory = toString basePacks;
    context_params =
      fieldFrom "LLAMA_ARG_CACHE_TYPE_K" "cache_type_k" toString
      // fieldFrom "LLAMA_ARG_CACHE_TYPE_V" "cache_type_v" toString;
  }
  // fieldFrom "OLDIRON_MAX_WORKGROUP_SIZE" "max_workgroup_size" builtins.fromJSON;
in
run name (
  # The plan admits only the driver's and llama.cpp's variables into `env`.
  env
  // {
    inherit
      runtime
      simulator
      models
      loader
      ;
    engineConfig = builtins.toJSON engineConfig;
  }
) (builtins.readFile ./warm.sh + script)
