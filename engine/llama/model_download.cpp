#include "model_download.h"

#include <filesystem>
#include <string>
#include <utility>

#include "arg.h"
#include "download.h"

namespace {

struct ModelPaths {
  std::string model, draft, projector;
  // The repository holds a preset.ini, which makes the server a router.
  bool is_preset;

  bool operator==(const ModelPaths&) const = default;
};

ModelPaths resolve_model_paths(common_params params, llama_example example) {
  common_models_handler handler = common_models_handler_init(params, example);
  common_models_handler_apply(handler, params);
  return {params.model.path, params.speculative.draft.mparams.path, params.mmproj.path,
          common_models_handler_is_preset_repo(handler)};
}

// With --offline, a URL resolves to its path in the cache even if the file is not there.
std::optional<std::string> get_existing_path(const std::string& path) {
  std::error_code error;
  return std::filesystem::exists(path, error) ? std::optional(path) : std::nullopt;
}

}  // namespace

protocol::DownloadReport download_models(common_params params, llama_example example) {
  // llama.cpp queries a Docker registry even with --offline, so this is resolved only once.
  if (!params.model.docker_repo.empty()) {
    params.model.path = common_docker_resolve_model(std::exchange(params.model.docker_repo, ""));
    params.model.url.clear();
  }
  const ModelPaths paths = resolve_model_paths(params, example);

  // Where several cached files match a tag, the cache's order may select another than the hub's.
  params.offline = true;
  const bool resolves_offline = !paths.model.empty() && resolve_model_paths(params, example) == paths;
  return {.model = get_existing_path(paths.model),
          .draft = get_existing_path(paths.draft),
          .projector = get_existing_path(paths.projector),
          .is_preset = paths.is_preset,
          .resolves_offline = resolves_offline};
}
