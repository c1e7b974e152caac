#include "fault.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

#include "crash_handler.h"
#include "launcher_ipc.h"

namespace {

// The maximum bounds the wait for a client that does not read its response.
constexpr std::chrono::seconds GRACE_PERIOD(2), MAX_GRACE_PERIOD(10);

std::atomic<const Fault*> first_fault = nullptr;
bool has_grace_period = false;
std::atomic<int> exit_delay_count = 0;

[[noreturn]] void exit_with_fault(const Fault& fault) {
  // Output from before the fault is valid, and must precede the diagnosis.
  output_callbacks.restore_console();
  output_callbacks.flush_log();
  fflush(stdout);
  fputc('\n', stderr);
  if (!notify_launcher(fault, get_stderr_tail())) {
    fprintf(stderr, "oldiron: stopped (%s): %s\n", fault.cause.c_str(), fault.detail.c_str());
  }
  _exit(protocol::EXIT_GPU_FAULT);
}

}  // namespace

void raise_fault(Fault fault) {
  const Fault* expected = nullptr;
  // Never freed: other threads read it until the exit.
  const Fault* stored = new Fault(std::move(fault));
  if (first_fault.compare_exchange_strong(expected, stored)) {
    record_event(*stored);
    if (!has_grace_period) exit_with_fault(*stored);
    std::thread([stored] {
      const auto deadline = std::chrono::steady_clock::now() + MAX_GRACE_PERIOD;
      std::this_thread::sleep_for(GRACE_PERIOD);
      while (exit_delay_count > 0 && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
      exit_with_fault(*stored);
    }).detach();
  } else {
    delete stored;
  }
  if (!has_grace_period) block_if_faulted();
}

const Fault* get_raised_fault() { return first_fault; }

void enable_fault_grace_period() { has_grace_period = true; }

FaultExitDelay::FaultExitDelay() { exit_delay_count++; }

FaultExitDelay::~FaultExitDelay() { exit_delay_count--; }

void block_if_faulted() {
  while (first_fault) pause();
}
