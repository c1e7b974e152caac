// One program for every tool of a bundle, so that they share one copy of llama.cpp.
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <ios>
#include <map>
#include <string>
#include <vector>

#include "config.h"
#include "console.h"
#include "crash_handler.h"
#include "deferred_signals.h"
#include "fault.h"
#include "gpu_health.h"
#include "kernels.h"
#include "launcher_ipc.h"
#include "log.h"
#include "output_files.h"
#include "probes.h"
#include "rpc_hooks.h"
#include "server_hooks.h"
#include "ubatch_limit.h"

// CMake writes programs.inc from the launcher's programs.json.
#define PROGRAM(name, entry) int entry(int argc, char** argv);
#include "programs.inc"
#undef PROGRAM

// Every back end is linked in. Upstream would also load any that it finds in the working directory.
extern "C" void __wrap_ggml_backend_load_all() {}

namespace {

using Programs = std::map<std::string, int (*)(int, char**)>;

const Programs TOOLS = {
#define PROGRAM(name, entry) {name, entry},
#include "programs.inc"
#undef PROGRAM
};

const Programs PROBES = {
    {"probe-devices", probe_devices}, {"probe-logits", probe_logits}, {"probe-settings", probe_settings},
    {"probe-text", probe_text},       {"warm", precompile_shaders},
};

void flush_log() { common_log_pause(common_log_main()); }

bool is_program(const std::string& name) { return TOOLS.contains(name) || PROBES.contains(name); }

// So that a router's child is guarded with its own settings, like any other run.
void exec_through_launcher(const std::string& name, int argc, char** argv) {
  std::string command = std::filesystem::path(get_launcher_path()).replace_filename(name);
  std::vector<char*> arguments(argv, argv + argc + 1);
  arguments[0] = command.data();
  execv(command.c_str(), arguments.data());
  perror(command.c_str());
  exit(1);
}

void configure_kernels(const protocol::EngineConfig& config) {
  if (config.kernels == protocol::Kernels::UPSTREAM) kernel_settings.selection = KernelSelection::UPSTREAM;
  if (config.kernels == protocol::Kernels::ALWAYS) kernel_settings.selection = KernelSelection::ALWAYS;
  kernel_settings.max_workgroup_size = std::max(config.max_workgroup_size, 256u);
  if (config.dispatch_record_file) set_verification_record(config.dispatch_record_file->value);
}

void prepare_tool(const std::string& name) {
  is_tool_run = true;
  install_failure_handlers();
  track_output_files(name == "llama-server"      ? OutputPolicy::SERVER
                     : name == "ggml-rpc-server" ? OutputPolicy::RPC_WORKER
                                                 : OutputPolicy::TOOL);
  if (name == "llama-server") enable_fault_grace_period();
  if (name == "ggml-rpc-server") enable_rpc_worker_mode();
  // llama-cli's handler takes no lock, and must have run when its interrupted read returns.
  if (name == "llama-server" || name == "llama-completion") defer_signal_handlers();
}

int run_program(const std::string& name, int argc, char** argv) try {
  return (TOOLS.contains(name) ? TOOLS : PROBES).at(name)(argc, argv);
} catch (const std::ios_base::failure&) {
  // llama-gguf-split enables its streams' exceptions and catches none.
  if (!find_write_failure(1)) std::terminate();
  return 1;
}

// llama.cpp prints its text from a thread that it never joins. A tool's writes are checked at its exit.
int finish_output(int status) {
  flush_log();
  if (status != 0 || is_tool_run || (fflush(stdout) == 0 && !ferror(stdout))) return status;
  fprintf(stderr, "oldiron: some of the output could not be written\n");
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  // The server's router starts `/proc/self/exe $LLAMA_APP_CMD ARGS`. Under an explicit loader that
  // file is the loader, so LLAMA_APP_CMD must be this program, and the child's arguments name no tool.
  const bool has_explicit_loader = getauxval(AT_BASE) == 0;
  const bool is_router_child = getenv("LLAMA_APP_CMD") != nullptr;
  setenv("LLAMA_APP_CMD", has_explicit_loader ? argv[0] : "llama-server", 1);
  // OpenSSL's built-in path is a directory of the build machine.
  setenv("OPENSSL_CONF", "/dev/null", 0);
  // At an abort llama.cpp would run gdb, which prints into the generated text and finds no symbols.
  setenv("GGML_NO_BACKTRACE", "1", 0);

  std::string name = std::filesystem::path(argv[0]).filename();
  if (!is_program(name) && argc > 1 && is_program(argv[1])) {
    name = argv[1];
    argc--;
    argv++;
  } else if (!is_program(name) && is_router_child) {
    name = "llama-server";
  }
  if (!is_program(name)) {
    fprintf(stderr, "this program is started by the commands in the bundle's bin directory\n");
    return protocol::EXIT_USAGE;
  }
  configure_kernels(get_engine_config());
  // A child with a role only downloads or measures a model.
  const bool is_router_model_server = is_router_child && !getenv("LLAMA_SERVER_CHILD_ROLE");
  if (is_router_model_server && get_launcher_path()) exec_through_launcher(name, argc, argv);

  output_callbacks = {.restore_console = console::cleanup, .flush_log = flush_log};
  install_server_hooks();
  install_ubatch_limit();
  start_stderr_capture();
  if (TOOLS.contains(name)) prepare_tool(name);
  const int status = run_program(name, argc, argv);
  run_known_answer_tests();
  // A VM fault is reported by an interrupt, which may come after the last fence.
  if (!check_gpu_health()) block_if_faulted();
  // A worker returns only when it cannot listen, and then returns 0.
  return name == "ggml-rpc-server" ? 1 : finish_output(status);
}
