#include "work_counter.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "config.h"
#include "launcher_ipc.h"

namespace {

constexpr int MAX_TOKEN_WORK = 1024;

// Null if nothing is counted.
uint64_t* map_work_counter() {
  const char* path = get_path(get_engine_config().work_counter_file);
  if (!path) return nullptr;
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  // Preallocated, so that a full disk cannot raise SIGBUS at a later write.
  const int error = file < 0 ? errno : posix_fallocate(file, 0, sizeof(uint64_t));
  void* total = error ? MAP_FAILED : mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (total == MAP_FAILED) {
    fprintf(stderr, "oldiron: cannot count GPU work in %s: %s\n", path, strerror(error ? error : errno));
  }
  if (file >= 0) close(file);
  return total == MAP_FAILED ? nullptr : static_cast<uint64_t*>(total);
}

}  // namespace

uint64_t get_token_work(int position) { return std::clamp(position + 1, 1, MAX_TOKEN_WORK); }

void add_work(uint64_t work) {
  static uint64_t* const total = map_work_counter();
  const uint64_t per_run = get_engine_config().work_per_run;
  if (!total) return;
  const uint64_t previous_total = std::atomic_ref(*total).fetch_add(work);
  if (per_run > 0 && previous_total / per_run != (previous_total + work) / per_run) notify_launcher(protocol::RunCounted{});
}
