#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

// Follows the kernel's log from its current end.
// For a user who may not read it, it stays empty until `fall_back_to_journal`.
class KernelLog {
 public:
  // Reads /dev/kmsg if `custom_path` is null.
  explicit KernelLog(const char* custom_path);

  // Follows the journal if /dev/kmsg is unreadable. Calls `on_unreadable`, possibly later and on
  // another thread, if no log can be read.
  void fall_back_to_journal(std::function<void()> on_unreadable);

  // Returns what was logged since the last call. A line of a file that was partial then is repeated in full.
  std::string read_new_lines();

 private:
  void open_log();
  std::string read_records();
  std::string read_file();
  std::string read_journal();

  std::string path;
  bool has_custom_path;
  int descriptor = -1;
  bool is_device = false;
  ino_t inode = 0;
  // The read offset in a regular file, and the bytes before it, which reveal a truncation.
  off_t offset = 0;
  std::string tail;
  int journal_pipe = -1;
  std::string partial_journal_line;
};
