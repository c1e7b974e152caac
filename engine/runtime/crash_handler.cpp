#include "crash_handler.h"

#include <ext/stdio_sync_filebuf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "fault.h"
#include "launcher_ipc.h"
#include "output_files.h"

namespace {

// The FILE's lock serializes the writers.
std::array<char, 32 << 10> ring_buffer;
std::atomic<size_t> captured_size = 0;

ssize_t write_and_capture(void*, const char* text, size_t size) {
  for (size_t i = 0; i < size; i++) ring_buffer[(captured_size + i) % ring_buffer.size()] = text[i];
  captured_size += size;
  size_t written = 0;
  while (written < size) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(STDERR_FILENO, text + written, size - written));
    if (count < 0) break;
    written += count;
  }
  return written;
}

void handle_exit(int status, void*) {
  block_if_faulted();
  output_callbacks.flush_log();
  if (const auto failure = find_write_failure(status)) {
    // EPIPE is not a disk error, and has already been printed.
    if (failure->error != EPIPE) notify_launcher(protocol::WriteFailed{failure->detail});
    // An exit handler cannot change the status in any other way.
    if (status == 0) _exit(1);
  } else if (status != 0) {
    notify_launcher(to_fixed_json(protocol::Exited{status}), get_stderr_tail());
  }
}

void handle_crash(int signal) {
  // llama.cpp often aborts on a lost device; the fault is then the root cause.
  block_if_faulted();
  // Lets the log thread drain. Joining it could deadlock on a lock that this thread holds.
  usleep(100'000);
  notify_launcher(to_fixed_json(protocol::Crashed{.signal = signal, .was_compiling = active_compile_count > 0}),
                  get_stderr_tail());
  raise(signal);
}

}  // namespace

// A stream, not a pipe: descriptor 2 is unchanged, and the driver's messages are captured too.
void start_stderr_capture() {
  FILE* stream = fopencookie(nullptr, "w", {nullptr, write_and_capture, nullptr, nullptr});
  setvbuf(stream, nullptr, _IONBF, 0);
  // llama.cpp calls isatty(fileno(stderr)).
  stream->_fileno = STDERR_FILENO;
  stderr = stream;
  std::cerr.rdbuf(new __gnu_cxx::stdio_sync_filebuf<char>(stream));
}

std::string_view get_stderr_tail() {
  static decltype(ring_buffer) linear_buffer;
  const size_t total = captured_size;
  std::ranges::rotate_copy(ring_buffer, ring_buffer.begin() + total % ring_buffer.size(), linear_buffer.begin());
  return {linear_buffer.end() - std::min(total, ring_buffer.size()), linear_buffer.end()};
}

void install_failure_handlers() {
  on_exit(handle_exit, nullptr);
  struct sigaction action = {};
  action.sa_handler = handle_crash;
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    sigaction(signal, &action, nullptr);
  }
}
