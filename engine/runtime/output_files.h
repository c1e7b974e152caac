#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>

// llama.cpp checks few of its writes. Hooks on the C library, which also serve std::ofstream, detect
// every failure to create, write or close a file, so that no tool needs its own case.

struct WriteFailure {
  std::string path;
  // The value of errno.
  int error;
  // Names the file, the disk and the error.
  std::string detail;
  // llama.cpp works without a file of its download cache, or else fails by itself.
  bool is_cache_file;

  bool is_out_of_space() const { return error == ENOSPC || error == EDQUOT; }
};

enum class OutputPolicy {
  // Any incomplete file fails the run.
  TOOL,
  // A file of one request does not. A file that stays open, such as the log, does.
  SERVER,
  // As SERVER, and an incomplete file is deleted: a worker would load it from its cache as a whole tensor.
  RPC_WORKER,
};

// From this call on, each failure is recorded and printed once.
void track_output_files(OutputPolicy policy);

// Flushes the open files, and returns the failure that explains the exit or must change its status.
std::optional<WriteFailure> find_write_failure(int exit_status);

// Returns and removes the failure of the last attempt to write a file whose path ends with `suffix`.
std::optional<WriteFailure> take_write_failure(std::string_view suffix);
