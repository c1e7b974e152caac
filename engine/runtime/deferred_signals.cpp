#include "deferred_signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

extern "C" decltype(sigaction) __real_sigaction;

namespace {

// Carries signal numbers from the signal handler to run_handlers.
int pipe_write_end = -1;
std::array<std::atomic<sighandler_t>, NSIG> handlers;
std::atomic<bool> has_received_signal = false;

void enqueue_signal(int signal) {
  const int saved_errno = errno;
  [[maybe_unused]] const auto written = write(pipe_write_end, &signal, sizeof signal);
  errno = saved_errno;
}

void run_handlers(int pipe_read_end) {
  for (int signal; TEMP_FAILURE_RETRY(read(pipe_read_end, &signal, sizeof signal)) > 0;) {
    has_received_signal = true;
    // Each on a new thread, so that a second Ctrl-C works while the first handler is blocked.
    std::thread(handlers[signal].load(), signal).detach();
  }
}

}  // namespace

void defer_signal_handlers() {
  int pipe_ends[2];
  if (pipe2(pipe_ends, O_CLOEXEC) != 0) return;
  pipe_write_end = pipe_ends[1];
  std::thread(run_handlers, pipe_ends[0]).detach();
}

bool is_shutdown_requested() { return has_received_signal; }

extern "C" int __wrap_sigaction(int signal, const struct sigaction* action, struct sigaction* old_action) {
  const bool should_defer = pipe_write_end >= 0 && (signal == SIGINT || signal == SIGTERM) && action &&
                            action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
                            action->sa_handler != enqueue_signal && !(action->sa_flags & SA_SIGINFO);
  if (!should_defer) return __real_sigaction(signal, action, old_action);
  handlers[signal] = action->sa_handler;
  struct sigaction deferred_action = *action;
  deferred_action.sa_handler = enqueue_signal;
  return __real_sigaction(signal, &deferred_action, old_action);
}
