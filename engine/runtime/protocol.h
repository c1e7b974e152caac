// Generated from crates/protocol. Do not edit: run `UPDATE_HEADER=1 cargo test -p oldiron-protocol`.
//
// The conversions are templates that nlohmann/json finds by argument-dependent lookup, so only a file that
// converts needs to include that library.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace protocol {

// In JSON, a string or an array of bytes. The array carries a path that is not UTF-8.
struct Path {
  std::string value;
  bool operator==(const Path&) const = default;
};

template <class Json> void to_json(Json& json, const Path& path) {
  const std::vector<uint8_t> bytes(path.value.begin(), path.value.end());
  json = path.value;
  for (const uint8_t byte : bytes) {
    if (byte >= 0x80) return void(json = bytes);
  }
}

template <class Json> void from_json(const Json& json, Path& path) {
  if (json.is_string()) return void(json.get_to(path.value));
  const auto bytes = json.template get<std::vector<uint8_t>>();
  path.value.assign(bytes.begin(), bytes.end());
}

// A null-terminated JSON text, built without allocating, so that a signal handler can use it.
class FixedJson {
 public:
  FixedJson& append(const char* text) {
    while (*text && size + 1 < buffer.size()) buffer[size++] = *text++;
    return *this;
  }
  FixedJson& append(bool value) { return append(value ? "true" : "false"); }
  FixedJson& append(int32_t value) {
    char digits[12] = {};
    std::to_chars(digits, digits + sizeof digits - 1, value);
    return append(digits);
  }
  const char* c_str() const { return buffer.data(); }

 private:
  std::array<char, 128> buffer = {};
  size_t size = 0;
};

namespace detail {

template <class Json, class T> void write_field(Json& json, const char* key, const T& value) { json[key] = value; }

template <class Json, class T> void write_field(Json& json, const char* key, const std::optional<T>& value) {
  json[key] = nullptr;
  if (value) json[key] = *value;
}

// A missing key leaves `value` at its default.
template <class Json, class T> void read_field(const Json& json, const char* key, T& value) {
  if (json.contains(key)) json.at(key).get_to(value);
}

template <class Json, class T> void read_field(const Json& json, const char* key, std::optional<T>& value) {
  if (json.contains(key) && !json.at(key).is_null()) value = json.at(key).template get<T>();
}

}  // namespace detail

inline constexpr char CONFIG_VARIABLE[] = "OLDIRON_ENGINE_CONFIG";

inline constexpr int EXIT_USAGE = 2;
inline constexpr int EXIT_GPU_FAULT = 74;
inline constexpr int EXIT_REBOOT_REQUIRED = 75;
inline constexpr int EXIT_REFUSED = 78;

// `own` uses the custom kernels where they are faster, `always` wherever they apply, and `upstream` never.
enum class Kernels { OWN, UPSTREAM, ALWAYS };

template <class Json> void to_json(Json& json, Kernels value) {
  if (value == Kernels::OWN) json = "own";
  if (value == Kernels::UPSTREAM) json = "upstream";
  if (value == Kernels::ALWAYS) json = "always";
}

template <class Json> void from_json(const Json& json, Kernels& value) {
  if (json == "own") return void(value = Kernels::OWN);
  if (json == "upstream") return void(value = Kernels::UPSTREAM);
  if (json == "always") return void(value = Kernels::ALWAYS);
  throw std::invalid_argument("invalid Kernels: " + json.dump());
}

enum class FlashAttention { AUTO, ON, OFF };

template <class Json> void to_json(Json& json, FlashAttention value) {
  if (value == FlashAttention::AUTO) json = "auto";
  if (value == FlashAttention::ON) json = "on";
  if (value == FlashAttention::OFF) json = "off";
}

template <class Json> void from_json(const Json& json, FlashAttention& value) {
  if (json == "auto") return void(value = FlashAttention::AUTO);
  if (json == "on") return void(value = FlashAttention::ON);
  if (json == "off") return void(value = FlashAttention::OFF);
  throw std::invalid_argument("invalid FlashAttention: " + json.dump());
}

// The fields of `llama_context_params` that select kernels. The defaults are llama.cpp's.
struct ContextParams {
  FlashAttention flash_attention = FlashAttention::AUTO;
  uint32_t ubatch_size = 512;
  // A `ggml_type_name`. The engine validates both cache types, because only it knows them all.
  std::string cache_type_k = "f16";
  std::string cache_type_v = "f16";
  bool operator==(const ContextParams&) const = default;
};

template <class Json> void to_json(Json& json, const ContextParams& value) {
  detail::write_field(json, "flash_attention", value.flash_attention);
  detail::write_field(json, "ubatch_size", value.ubatch_size);
  detail::write_field(json, "cache_type_k", value.cache_type_k);
  detail::write_field(json, "cache_type_v", value.cache_type_v);
}

template <class Json> void from_json(const Json& json, ContextParams& value) {
  detail::read_field(json, "flash_attention", value.flash_attention);
  detail::read_field(json, "ubatch_size", value.ubatch_size);
  detail::read_field(json, "cache_type_k", value.cache_type_k);
  detail::read_field(json, "cache_type_v", value.cache_type_v);
}

// All of the engine's configuration. A missing field has its default, because the engine also runs with no launcher.
struct EngineConfig {
  // `ironctl`, which handles `ironctl internal event JSON`.
  std::optional<Path> launcher = {};
  // The file to which events are appended, one per line, for a launcher that supervises this process.
  std::optional<Path> events_file = {};
  // The host's GPU families, as the Vulkan device names spell them. Other devices are hidden.
  std::vector<std::string> gpu_families = {};
  // The directory of precompiled pipeline caches.
  std::optional<Path> shader_pack_directory = {};
  // The file that is read instead of /dev/kmsg and the journal.
  std::optional<Path> kernel_log_file = {};
  // How long the GPU may finish no work. 0 disables the timeout.
  uint64_t stall_timeout_ms = 120000;
  // Holds this boot's total GPU work as a little-endian 64-bit counter that all processes share.
  std::optional<Path> work_counter_file = {};
  // The engine sends `RunCounted` whenever the counter passes a multiple of this. 0 disables the event.
  uint64_t work_per_run = 0;
  // Refuse to load a model of which no layer would be on the GPU.
  bool check_offload = false;
  // The user gave a number of GPU layers, which `check_offload` accepts even if it is 0.
  bool has_explicit_layer_count = false;
  // Enables the graph verifier, which appends its result for each dispatch to this file.
  std::optional<Path> dispatch_record_file = {};
  Kernels kernels = Kernels::OWN;
  // The maximum number of threads in a workgroup of the custom kernels: 256, 512 or 1024.
  uint32_t max_workgroup_size = 1024;
  // For the probes and `warm`. A tool parses its own flags.
  ContextParams context_params = {};
  bool operator==(const EngineConfig&) const = default;
};

template <class Json> void to_json(Json& json, const EngineConfig& value) {
  detail::write_field(json, "launcher", value.launcher);
  detail::write_field(json, "events_file", value.events_file);
  detail::write_field(json, "gpu_families", value.gpu_families);
  detail::write_field(json, "shader_pack_directory", value.shader_pack_directory);
  detail::write_field(json, "kernel_log_file", value.kernel_log_file);
  detail::write_field(json, "stall_timeout_ms", value.stall_timeout_ms);
  detail::write_field(json, "work_counter_file", value.work_counter_file);
  detail::write_field(json, "work_per_run", value.work_per_run);
  detail::write_field(json, "check_offload", value.check_offload);
  detail::write_field(json, "has_explicit_layer_count", value.has_explicit_layer_count);
  detail::write_field(json, "dispatch_record_file", value.dispatch_record_file);
  detail::write_field(json, "kernels", value.kernels);
  detail::write_field(json, "max_workgroup_size", value.max_workgroup_size);
  detail::write_field(json, "context_params", value.context_params);
}

template <class Json> void from_json(const Json& json, EngineConfig& value) {
  detail::read_field(json, "launcher", value.launcher);
  detail::read_field(json, "events_file", value.events_file);
  detail::read_field(json, "gpu_families", value.gpu_families);
  detail::read_field(json, "shader_pack_directory", value.shader_pack_directory);
  detail::read_field(json, "kernel_log_file", value.kernel_log_file);
  detail::read_field(json, "stall_timeout_ms", value.stall_timeout_ms);
  detail::read_field(json, "work_counter_file", value.work_counter_file);
  detail::read_field(json, "work_per_run", value.work_per_run);
  detail::read_field(json, "check_offload", value.check_offload);
  detail::read_field(json, "has_explicit_layer_count", value.has_explicit_layer_count);
  detail::read_field(json, "dispatch_record_file", value.dispatch_record_file);
  detail::read_field(json, "kernels", value.kernels);
  detail::read_field(json, "max_workgroup_size", value.max_workgroup_size);
  detail::read_field(json, "context_params", value.context_params);
}

// To the events file: a pipeline was in no cache.
struct CompileStarted {
  bool operator==(const CompileStarted&) const = default;
};

template <class Json> void to_json(Json& json, const CompileStarted&) {
  json["event"] = "compile_started";
}

template <class Json> void from_json(const Json&, CompileStarted&) {
}

// To the events file.
struct CompileFinished {
  bool operator==(const CompileFinished&) const = default;
};

template <class Json> void to_json(Json& json, const CompileFinished&) {
  json["event"] = "compile_finished";
}

template <class Json> void from_json(const Json&, CompileFinished&) {
}

// To the events file: a pipeline was loaded from a cache.
struct CacheHit {
  bool operator==(const CacheHit&) const = default;
};

template <class Json> void to_json(Json& json, const CacheHit&) {
  json["event"] = "cache_hit";
}

template <class Json> void from_json(const Json&, CacheHit&) {
}

// To the events file: a shader pack was built by another driver.
struct ShaderPackRejected {
  bool operator==(const ShaderPackRejected&) const = default;
};

template <class Json> void to_json(Json& json, const ShaderPackRejected&) {
  json["event"] = "shader_pack_rejected";
}

template <class Json> void from_json(const Json&, ShaderPackRejected&) {
}

// To the events file, then to `ironctl` with the tail of the log on standard input: the GPU has faulted.
struct Fault {
  // An identifier from the failure catalog, such as `ring-timeout`.
  std::string cause = {};
  std::string detail = {};
  bool operator==(const Fault&) const = default;
};

template <class Json> void to_json(Json& json, const Fault& value) {
  json["event"] = "fault";
  detail::write_field(json, "cause", value.cause);
  detail::write_field(json, "detail", value.detail);
}

template <class Json> void from_json(const Json& json, Fault& value) {
  detail::read_field(json, "cause", value.cause);
  detail::read_field(json, "detail", value.detail);
}

// To `ironctl`, with new lines of the kernel log on standard input. It prints a `Fault` if they show one.
struct KernelLogLines {
  // The GPUs in use, such as 0000:01:00.0. If empty, every GPU counts.
  std::vector<std::string> pci_addresses = {};
  bool operator==(const KernelLogLines&) const = default;
};

template <class Json> void to_json(Json& json, const KernelLogLines& value) {
  json["event"] = "kernel_log_lines";
  detail::write_field(json, "pci_addresses", value.pci_addresses);
}

template <class Json> void from_json(const Json& json, KernelLogLines& value) {
  detail::read_field(json, "pci_addresses", value.pci_addresses);
}

// To `ironctl`: no kernel log is readable, and the driver does not report VM faults.
struct KernelLogUnreadable {
  bool operator==(const KernelLogUnreadable&) const = default;
};

template <class Json> void to_json(Json& json, const KernelLogUnreadable&) {
  json["event"] = "kernel_log_unreadable";
}

template <class Json> void from_json(const Json&, KernelLogUnreadable&) {
}

// To `ironctl`: a tool is exiting, and one of its output files is incomplete.
struct WriteFailed {
  std::string detail = {};
  bool operator==(const WriteFailed&) const = default;
};

template <class Json> void to_json(Json& json, const WriteFailed& value) {
  json["event"] = "write_failed";
  detail::write_field(json, "detail", value.detail);
}

template <class Json> void from_json(const Json& json, WriteFailed& value) {
  detail::read_field(json, "detail", value.detail);
}

// To `ironctl`, with the tail of the log on standard input: a tool is exiting with a nonzero status.
struct Exited {
  int32_t status = {};
  bool operator==(const Exited&) const = default;
};

template <class Json> void to_json(Json& json, const Exited& value) {
  json["event"] = "exited";
  detail::write_field(json, "status", value.status);
}

template <class Json> void from_json(const Json& json, Exited& value) {
  detail::read_field(json, "status", value.status);
}

inline FixedJson to_fixed_json(const Exited& value) {
  return FixedJson().append(R"({"event":"exited")")
      .append(R"(,"status":)").append(value.status)
      .append("}");
}

// To `ironctl`, with the tail of the log on standard input: a tool has received a fatal signal.
struct Crashed {
  int32_t signal = {};
  bool was_compiling = {};
  bool operator==(const Crashed&) const = default;
};

template <class Json> void to_json(Json& json, const Crashed& value) {
  json["event"] = "crashed";
  detail::write_field(json, "signal", value.signal);
  detail::write_field(json, "was_compiling", value.was_compiling);
}

template <class Json> void from_json(const Json& json, Crashed& value) {
  detail::read_field(json, "signal", value.signal);
  detail::read_field(json, "was_compiling", value.was_compiling);
}

inline FixedJson to_fixed_json(const Crashed& value) {
  return FixedJson().append(R"({"event":"crashed")")
      .append(R"(,"signal":)").append(value.signal)
      .append(R"(,"was_compiling":)").append(value.was_compiling)
      .append("}");
}

// To `ironctl`: the work counter has passed a multiple of `work_per_run`.
struct RunCounted {
  bool operator==(const RunCounted&) const = default;
};

template <class Json> void to_json(Json& json, const RunCounted&) {
  json["event"] = "run_counted";
}

template <class Json> void from_json(const Json&, RunCounted&) {
}

// The engine appends an event to `events_file`, or runs `ironctl internal event JSON` and waits for it.
using Event = std::variant<
    CompileStarted,
    CompileFinished,
    CacheHit,
    ShaderPackRejected,
    Fault,
    KernelLogLines,
    KernelLogUnreadable,
    WriteFailed,
    Exited,
    Crashed,
    RunCounted>;

template <class Json> void to_json(Json& json, const Event& value) {
  std::visit([&](const auto& alternative) { to_json(json, alternative); }, value);
}

template <class Json> void from_json(const Json& json, Event& value) {
  if (json.at("event") == "compile_started") return void(value = json.template get<CompileStarted>());
  if (json.at("event") == "compile_finished") return void(value = json.template get<CompileFinished>());
  if (json.at("event") == "cache_hit") return void(value = json.template get<CacheHit>());
  if (json.at("event") == "shader_pack_rejected") return void(value = json.template get<ShaderPackRejected>());
  if (json.at("event") == "fault") return void(value = json.template get<Fault>());
  if (json.at("event") == "kernel_log_lines") return void(value = json.template get<KernelLogLines>());
  if (json.at("event") == "kernel_log_unreadable") return void(value = json.template get<KernelLogUnreadable>());
  if (json.at("event") == "write_failed") return void(value = json.template get<WriteFailed>());
  if (json.at("event") == "exited") return void(value = json.template get<Exited>());
  if (json.at("event") == "crashed") return void(value = json.template get<Crashed>());
  if (json.at("event") == "run_counted") return void(value = json.template get<RunCounted>());
  throw std::invalid_argument("invalid Event: " + json.dump());
}

struct Device {
  std::string name = {};
  // The PCI device ID.
  uint32_t id = {};
  // The matching entry of `gpu_families`, or empty.
  std::string family = {};
  bool operator==(const Device&) const = default;
};

template <class Json> void to_json(Json& json, const Device& value) {
  detail::write_field(json, "name", value.name);
  detail::write_field(json, "id", value.id);
  detail::write_field(json, "family", value.family);
}

template <class Json> void from_json(const Json& json, Device& value) {
  detail::read_field(json, "name", value.name);
  detail::read_field(json, "id", value.id);
  detail::read_field(json, "family", value.family);
}

// The output of `probe-devices`.
struct DevicesReport {
  std::vector<Device> devices = {};
  // The paths of the shared libraries that the process has loaded.
  std::vector<Path> libraries = {};
  bool operator==(const DevicesReport&) const = default;
};

template <class Json> void to_json(Json& json, const DevicesReport& value) {
  detail::write_field(json, "devices", value.devices);
  detail::write_field(json, "libraries", value.libraries);
}

template <class Json> void from_json(const Json& json, DevicesReport& value) {
  detail::read_field(json, "devices", value.devices);
  detail::read_field(json, "libraries", value.libraries);
}

// The result of the whole test model, or of one family of kernels.
struct Case {
  std::string name = {};
  std::vector<std::vector<float>> rows = {};
  bool operator==(const Case&) const = default;
};

template <class Json> void to_json(Json& json, const Case& value) {
  detail::write_field(json, "name", value.name);
  detail::write_field(json, "rows", value.rows);
}

template <class Json> void from_json(const Json& json, Case& value) {
  detail::read_field(json, "name", value.name);
  detail::read_field(json, "rows", value.rows);
}

// The output of `probe-logits`.
struct LogitsReport {
  uint32_t layers = {};
  // The number of layers on the GPU.
  uint32_t offloaded = {};
  std::vector<Case> cases = {};
  bool operator==(const LogitsReport&) const = default;
};

template <class Json> void to_json(Json& json, const LogitsReport& value) {
  detail::write_field(json, "layers", value.layers);
  detail::write_field(json, "offloaded", value.offloaded);
  detail::write_field(json, "cases", value.cases);
}

template <class Json> void from_json(const Json& json, LogitsReport& value) {
  detail::read_field(json, "layers", value.layers);
  detail::read_field(json, "offloaded", value.offloaded);
  detail::read_field(json, "cases", value.cases);
}

struct Text {
  std::string text = {};
  std::vector<uint32_t> tokens = {};
  // For each token, the maximum logit minus the token's logit.
  std::vector<float> logit_gaps = {};
  bool operator==(const Text&) const = default;
};

template <class Json> void to_json(Json& json, const Text& value) {
  json["kind"] = "text";
  detail::write_field(json, "text", value.text);
  detail::write_field(json, "tokens", value.tokens);
  detail::write_field(json, "logit_gaps", value.logit_gaps);
}

template <class Json> void from_json(const Json& json, Text& value) {
  detail::read_field(json, "text", value.text);
  detail::read_field(json, "tokens", value.tokens);
  detail::read_field(json, "logit_gaps", value.logit_gaps);
}

// For an embedding or reranking model.
struct Embedding {
  std::vector<std::vector<float>> rows = {};
  bool operator==(const Embedding&) const = default;
};

template <class Json> void to_json(Json& json, const Embedding& value) {
  json["kind"] = "embedding";
  detail::write_field(json, "rows", value.rows);
}

template <class Json> void from_json(const Json& json, Embedding& value) {
  detail::read_field(json, "rows", value.rows);
}

// The output of `probe-text`.
using TextReport = std::variant<
    Text,
    Embedding>;

template <class Json> void to_json(Json& json, const TextReport& value) {
  std::visit([&](const auto& alternative) { to_json(json, alternative); }, value);
}

template <class Json> void from_json(const Json& json, TextReport& value) {
  if (json.at("kind") == "text") return void(value = json.template get<Text>());
  if (json.at("kind") == "embedding") return void(value = json.template get<Embedding>());
  throw std::invalid_argument("invalid TextReport: " + json.dump());
}

// A shard of the model, a LoRA adapter or a control vector.
struct ExtraFile {
  // The flag that names it, without dashes or `-scaled`.
  std::string option = {};
  std::string path = {};
  std::optional<float> scale = {};
  bool operator==(const ExtraFile&) const = default;
};

template <class Json> void to_json(Json& json, const ExtraFile& value) {
  detail::write_field(json, "option", value.option);
  detail::write_field(json, "path", value.path);
  detail::write_field(json, "scale", value.scale);
}

template <class Json> void from_json(const Json& json, ExtraFile& value) {
  detail::read_field(json, "option", value.option);
  detail::read_field(json, "path", value.path);
  detail::read_field(json, "scale", value.scale);
}

// The output of `probe-settings`: what the user has set in flags, variables and llama.cpp's `config.ini`.
struct SettingsReport {
  // Keyed by each option's variable, or by its long flag if it has none.
  std::map<std::string, std::string> options = {};
  // A flag such as `--help`, with which the program prints something and exits. Empty if there is none.
  std::string info_flag = {};
  // The repository or URL of the main model. Like the next two, it is empty for a local file.
  std::string remote_model = {};
  std::string remote_draft = {};
  std::string remote_projector = {};
  std::vector<ExtraFile> extra_files = {};
  bool operator==(const SettingsReport&) const = default;
};

template <class Json> void to_json(Json& json, const SettingsReport& value) {
  detail::write_field(json, "options", value.options);
  detail::write_field(json, "info_flag", value.info_flag);
  detail::write_field(json, "remote_model", value.remote_model);
  detail::write_field(json, "remote_draft", value.remote_draft);
  detail::write_field(json, "remote_projector", value.remote_projector);
  detail::write_field(json, "extra_files", value.extra_files);
}

template <class Json> void from_json(const Json& json, SettingsReport& value) {
  detail::read_field(json, "options", value.options);
  detail::read_field(json, "info_flag", value.info_flag);
  detail::read_field(json, "remote_model", value.remote_model);
  detail::read_field(json, "remote_draft", value.remote_draft);
  detail::read_field(json, "remote_projector", value.remote_projector);
  detail::read_field(json, "extra_files", value.extra_files);
}

// The result file of `probe-settings --download`. A path is null if the file does not exist.
struct DownloadReport {
  std::optional<std::string> model = {};
  std::optional<std::string> draft = {};
  std::optional<std::string> projector = {};
  // The repository holds a preset.ini, which makes the server a router.
  bool is_preset = {};
  // `--offline` gives the same paths, so the tool need not query the hub again.
  bool resolves_offline = {};
  bool operator==(const DownloadReport&) const = default;
};

template <class Json> void to_json(Json& json, const DownloadReport& value) {
  detail::write_field(json, "model", value.model);
  detail::write_field(json, "draft", value.draft);
  detail::write_field(json, "projector", value.projector);
  detail::write_field(json, "is_preset", value.is_preset);
  detail::write_field(json, "resolves_offline", value.resolves_offline);
}

template <class Json> void from_json(const Json& json, DownloadReport& value) {
  detail::read_field(json, "model", value.model);
  detail::read_field(json, "draft", value.draft);
  detail::read_field(json, "projector", value.projector);
  detail::read_field(json, "is_preset", value.is_preset);
  detail::read_field(json, "resolves_offline", value.resolves_offline);
}

}  // namespace protocol
