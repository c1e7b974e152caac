#include "launcher_ipc.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "config.h"
#include "json_text.h"

namespace {

// Unlike a pipe, it cannot fill up while both ends wait.
struct MemoryFile {
  const int descriptor = memfd_create("oldiron", MFD_CLOEXEC);
  ~MemoryFile() { close(descriptor); }
};

bool run_launcher(const char* event_json, std::string_view input, const MemoryFile& output_file) {
  const std::array<const char*, 5> arguments = {get_launcher_path(), "internal", "event", event_json, nullptr};
  const MemoryFile input_file;
  if (!get_launcher_path() || pwrite(input_file.descriptor, input.data(), input.size(), 0) < 0) return false;

  // posix_spawn allocates for its redirections, and fork takes the allocator's locks.
  const pid_t child = vfork();
  if (child == 0) {
    dup2(input_file.descriptor, STDIN_FILENO);
    dup2(output_file.descriptor, STDOUT_FILENO);
    execv(arguments[0], const_cast<char* const*>(arguments.data()));
    _exit(127);
  }
  int status = -1;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace

const char* get_launcher_path() { return get_path(get_engine_config().launcher); }

void record_event(const protocol::Event& event) {
  const char* path = get_path(get_engine_config().events_file);
  const int descriptor = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
  if (descriptor < 0) return;
  const std::string line = to_json_text(event) + "\n";
  [[maybe_unused]] const auto written = write(descriptor, line.data(), line.size());
  close(descriptor);
}

bool notify_launcher(const protocol::Event& event, std::string_view input) {
  return run_launcher(to_json_text(event).c_str(), input, MemoryFile());
}

bool notify_launcher(const protocol::FixedJson& event, std::string_view input) {
  return run_launcher(event.c_str(), input, MemoryFile());
}

std::optional<std::string> query_launcher(const protocol::Event& event, std::string_view input) {
  const MemoryFile output_file;
  if (!run_launcher(to_json_text(event).c_str(), input, output_file)) return {};
  const off_t size = lseek(output_file.descriptor, 0, SEEK_END);
  if (size < 0) return {};
  std::string reply(size, '\0');
  if (pread(output_file.descriptor, reply.data(), size, 0) != size) return {};
  return reply;
}
