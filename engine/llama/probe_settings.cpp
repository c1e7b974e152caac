// probe-settings EXAMPLE ARGUMENT...: the options that the user has set for one of llama.cpp's programs, in
// config.ini, environment variables and flags, in increasing order of precedence.
//
// probe-settings --download RESULT_FILE EXAMPLE ARGUMENT...: downloads the models that those
// settings name, and writes their paths to RESULT_FILE. Standard output shows llama.cpp's progress.
//
// The options and the readers of files and variables are llama.cpp's own. Its whole parser cannot
// run here: that downloads models, opens the GPU, and consumes a piped prompt.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <stdexcept>
#include <string>

#include "arg.h"
#include "json_text.h"
#include "log.h"
#include "model_download.h"
#include "preset.h"
#include "probes.h"
#include "protocol.h"

namespace {

// A llama_example selects the options that a program accepts.
const std::map<std::string, llama_example> EXAMPLES = {
    {"bench", LLAMA_EXAMPLE_BENCH},     {"cli", LLAMA_EXAMPLE_CLI},   {"completion", LLAMA_EXAMPLE_COMPLETION},
    {"imatrix", LLAMA_EXAMPLE_IMATRIX}, {"mtmd", LLAMA_EXAMPLE_MTMD}, {"perplexity", LLAMA_EXAMPLE_PERPLEXITY},
    {"server", LLAMA_EXAMPLE_SERVER},
};

// With one of these the program prints information and exits.
const std::set<std::string> INFO_FLAGS = {"--help", "--version", "--cache-list", "--completion-bash", "--list-devices"};

// The options that decide which files are loaded as models or applied to them. A flag without a
// value, such as --gpt-oss-20b-default, may do so too.
const std::set<std::string> MODEL_FILE_OPTIONS = {"--control-vector", "--control-vector-scaled",
                                                  "--docker-repo",    "--hf-file",
                                                  "--hf-repo",        "--hf-token",
                                                  "--lora",           "--lora-scaled",
                                                  "--mmproj",         "--mmproj-auto",
                                                  "--mmproj-url",     "--model",
                                                  "--model-url",      "--ple",
                                                  "--spec-draft-hf",  "--spec-draft-model",
                                                  "--spec-type"};

// These options accumulate when they are repeated, so their last values do not list every file.
std::vector<protocol::ExtraFile> list_extra_files(const common_params& params) {
  std::vector<protocol::ExtraFile> files;
  for (const std::string& path : params.model.shards) files.push_back({.option = "shard", .path = path});
  for (const auto& adapter : params.lora_adapters)
    files.push_back({.option = "lora", .path = adapter.path, .scale = adapter.scale});
  for (const auto& vector : params.control_vectors) {
    files.push_back({.option = "control-vector", .path = vector.fname, .scale = vector.strength});
  }
  return files;
}

// Returns the repository or URL, or "" for a local file.
std::string get_remote_name(const common_params_model& model) {
  return !model.hf_repo.empty() ? model.hf_repo : !model.docker_repo.empty() ? model.docker_repo : model.url;
}

std::string get_long_flag(const common_arg& option) {
  const auto is_long = [](std::string_view flag) { return flag.starts_with("--"); };
  const auto found = std::ranges::find_if(option.args, is_long);
  return found == option.args.end() ? option.args.front() : *found;
}

class OptionResolver {
 public:
  explicit OptionResolver(llama_example example) : parser(example) {}

  void read_config(const std::filesystem::path& file) {
    std::error_code ignored;
    if (!std::filesystem::exists(file, ignored)) return;
    parser.ignore_unknown_keys = true;
    common_preset global;
    common_presets sections = parser.load_from_ini(file, global);
    for (const common_preset& section : {global, sections[COMMON_PRESET_DEFAULT_NAME]}) {
      for (const auto& [option, value] : section.options) set_option(option, value);
    }
  }

  // Reads only those whose names start with `prefix`.
  void read_variables(std::string_view prefix) {
    for (const common_arg& option : parser.ctx_params.options) {
      std::string value;
      if (!option.get_value_from_env(value) || !std::string_view(option.env).starts_with(prefix)) continue;
      if (!option.handler_void || common_arg_utils::is_truthy(value)) set_option(option, value);
    }
  }

  void read_flags(char** argument, char** end) {
    while (argument != end && info_flag.empty()) {
      std::string flag = *argument++;
      if (flag.starts_with("--")) std::ranges::replace(flag, '_', '-');
      const common_arg& option = find_option(flag);
      const auto take_argument = [&] {
        if (argument == end) throw std::invalid_argument("expected value for argument " + flag);
        return std::string(*argument++);
      };
      if (option.handler_void || option.handler_bool) {
        set_option(option, std::ranges::count(option.args_neg, flag) ? "0" : "1");
        continue;
      }
      std::string value = take_argument();
      if (option.handler_str_str) value += " " + take_argument();
      set_option(option, value);
    }
  }

  protocol::SettingsReport make_report() const {
    return {.options = resolved_options,
            .info_flag = info_flag,
            .remote_model = get_remote_name(model_params.model),
            .remote_draft = get_remote_name(model_params.speculative.draft.mparams),
            .remote_projector = get_remote_name(model_params.mmproj),
            .extra_files = list_extra_files(model_params)};
  }

  const common_params& get_model_params() const { return model_params; }

 private:
  common_preset_context parser;
  // By the option's variable, or by its long flag if it has none.
  std::map<std::string, std::string> resolved_options;
  std::string info_flag;
  // The result of MODEL_FILE_OPTIONS and of the flags without a value.
  common_params model_params;

  const common_arg& find_option(const std::string& flag) const {
    const common_arg* found = nullptr;
    for (const common_arg& option : parser.ctx_params.options) {
      if (std::ranges::count(option.args, flag) || std::ranges::count(option.args_neg, flag)) {
        found = &option;
      }
    }
    if (!found) throw std::invalid_argument("invalid argument: " + flag);
    return *found;
  }

  void set_option(const common_arg& option, const std::string& value) {
    const std::string flag = get_long_flag(option);
    if (INFO_FLAGS.contains(flag)) {
      info_flag = flag;
      return;
    }
    const bool has_variable = option.env && std::string_view(option.env).starts_with("LLAMA_ARG_");
    const std::string name = has_variable ? option.env : flag;
    resolved_options[name] = value;
    const bool affects_kernels = name.ends_with("BATCH") || name.ends_with("FLASH_ATTN") || name.contains("CACHE_TYPE_");
    try {
      if (option.handler_void || affects_kernels) record_implied_options(option, value);
      if (option.handler_void || MODEL_FILE_OPTIONS.contains(flag)) {
        common_preset{"", {{option, value}}}.apply_to_params(model_params);
      }
    } catch (const std::exception& error) {
      throw std::invalid_argument("invalid value `" + value + "` for " + flag + ": " + error.what());
    }
  }

  // llama.cpp parses the value, because it has several spellings, and because a flag such as
  // --fim-qwen-7b-default implies several options.
  void record_implied_options(const common_arg& option, const std::string& value) {
    constexpr int UNSET = -2;
    common_params params;
    params.n_ctx = params.n_batch = params.n_ubatch = UNSET;
    params.flash_attn_type = static_cast<llama_flash_attn_type>(UNSET);
    common_preset{"", {{option, value}}}.apply_to_params(params);

    const auto record_if_set = [&](const char* name, int number) {
      if (number != UNSET) resolved_options[name] = std::to_string(number);
    };
    record_if_set("LLAMA_ARG_CTX_SIZE", params.n_ctx);
    record_if_set("LLAMA_ARG_BATCH", params.n_batch);
    record_if_set("LLAMA_ARG_UBATCH", params.n_ubatch);
    switch (params.flash_attn_type) {
      case LLAMA_FLASH_ATTN_TYPE_AUTO:
        resolved_options["LLAMA_ARG_FLASH_ATTN"] = "auto";
        break;
      case LLAMA_FLASH_ATTN_TYPE_DISABLED:
        resolved_options["LLAMA_ARG_FLASH_ATTN"] = "off";
        break;
      case LLAMA_FLASH_ATTN_TYPE_ENABLED:
        resolved_options["LLAMA_ARG_FLASH_ATTN"] = "on";
        break;
    }
  }
};

std::filesystem::path get_user_config_path() {
  try {
    return fs_get_config_directory() / "config.ini";
  } catch (const std::exception&) {
    return {};  // The user has no home directory.
  }
}

void read_all_sources(OptionResolver& resolver, llama_example example, char** first_argument, char** end) {
  if (example == LLAMA_EXAMPLE_BENCH) {
    // llama-bench reads no config.ini, and of the variables only HF_TOKEN.
    resolver.read_variables("HF_");
  } else {
    resolver.read_config("/etc/llama.cpp/config.ini");
    resolver.read_config(get_user_config_path());
    resolver.read_variables("");
  }
  resolver.read_flags(first_argument, end);
}

}  // namespace

int probe_settings(int argc, char** argv) {
  const bool should_download = argc > 1 && std::string_view(argv[1]) == "--download";
  const int example_index = should_download ? 3 : 1;
  if (argc <= example_index || !EXAMPLES.contains(argv[example_index])) return protocol::EXIT_USAGE;
  const llama_example example = EXAMPLES.at(argv[example_index]);
  // The program itself prints the warnings, when it reads the same settings.
  common_log_set_verbosity_thold(LOG_LEVEL_ERROR);
  try {
    OptionResolver resolver(example);
    read_all_sources(resolver, example, argv + example_index + 1, argv + argc);
    if (should_download) {
      common_log_set_verbosity_thold(resolver.get_model_params().verbosity);
      std::ofstream result_file(argv[2]);
      result_file << to_json_text(download_models(resolver.get_model_params(), example)) << std::endl;
    } else {
      std::cout << to_json_text(resolver.make_report()) << std::endl;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << std::endl;
    return 1;
  }
}
