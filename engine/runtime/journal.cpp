#include "journal.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

// Blocks until journalctl exits. It must: PR_SET_PDEATHSIG fires when the calling thread ends.
void run_journalctl(std::initializer_list<const char*> options, int output) {
  std::vector<const char*> arguments = {"journalctl", "-k", "-q", "--no-pager", "--output=cat"};
  arguments.insert(arguments.end(), options);
  arguments.push_back(nullptr);
  // The bundle's libraries are not for the system's programs.
  std::vector<const char*> environment;
  for (char** variable = environ; *variable; variable++) {
    if (!std::string_view(*variable).starts_with("LD_")) environment.push_back(*variable);
  }
  environment.push_back(nullptr);

  const int null_device = open("/dev/null", O_RDWR | O_CLOEXEC);
  const pid_t parent = getpid();
  const pid_t child = vfork();
  if (child == 0) {
    // In its own session it does not get the Ctrl-C that only interrupts a chat's generation.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent || setsid() < 0) _exit(127);
    dup2(null_device, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(null_device, STDERR_FILENO);
    execvpe(arguments[0], const_cast<char* const*>(arguments.data()), const_cast<char* const*>(environment.data()));
    _exit(127);
  }
  close(null_device);
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
}

// Of the last kernel message. Empty if this user sees none, for which `--follow` would report no error.
std::string get_journal_cursor() {
  constexpr std::string_view PREFIX = "-- cursor: ";
  int pipe_ends[2];
  if (pipe2(pipe_ends, O_CLOEXEC | O_NONBLOCK) != 0) return {};
  run_journalctl({"--lines=1", "--show-cursor"}, pipe_ends[1]);
  char buffer[16 << 10];
  const ssize_t size = read(pipe_ends[0], buffer, sizeof buffer);
  close(pipe_ends[0]);
  close(pipe_ends[1]);
  std::string_view text(buffer, size > 0 ? size : 0);
  const size_t start = text.rfind(PREFIX);
  if (start == text.npos) return {};
  text.remove_prefix(start + PREFIX.size());
  return std::string(text.substr(0, text.find('\n')));
}

}  // namespace

int follow_journal(std::function<void()> on_unavailable) {
  int pipe_ends[2];
  if (pipe2(pipe_ends, O_CLOEXEC) != 0) {
    on_unavailable();
    return -1;
  }
  fcntl(pipe_ends[0], F_SETFL, O_NONBLOCK);
  // On a mechanical disk journalctl can take seconds to start, so the model loads meanwhile.
  std::thread([output = pipe_ends[1], on_unavailable = std::move(on_unavailable)] {
    if (const std::string cursor = get_journal_cursor(); !cursor.empty()) {
      run_journalctl({"--follow", "--no-tail", ("--after-cursor=" + cursor).c_str()}, output);
    }
    close(output);
    on_unavailable();
  }).detach();
  return pipe_ends[0];
}
