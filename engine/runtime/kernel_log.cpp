#include "kernel_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "journal.h"

namespace {

// /dev/kmsg fails a read whose buffer is smaller than the record.
constexpr size_t MAX_RECORD_SIZE = 8192;
constexpr off_t TAIL_SIZE = 512;

std::string read_to_end(int descriptor, off_t offset) {
  std::string text;
  char buffer[MAX_RECORD_SIZE];
  for (ssize_t size; (size = pread(descriptor, buffer, sizeof buffer, offset + text.size())) > 0;) {
    text.append(buffer, size);
  }
  return text;
}

}  // namespace

KernelLog::KernelLog(const char* custom_path) : path(custom_path ? custom_path : "/dev/kmsg"), has_custom_path(custom_path) {
  open_log();
  const off_t end = lseek(descriptor, 0, SEEK_END);
  if (is_device || end <= 0) return;
  offset = std::max<off_t>(0, end - TAIL_SIZE);
  read_file();
}

void KernelLog::open_log() {
  if (descriptor >= 0) close(descriptor);
  descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  struct stat status = {};
  stat(path.c_str(), &status);
  is_device = S_ISCHR(status.st_mode);
  inode = status.st_ino;
  offset = 0;
  tail.clear();
}

std::string KernelLog::read_records() {
  std::string text;
  char record[MAX_RECORD_SIZE];
  while (descriptor >= 0) {
    const ssize_t size = read(descriptor, record, sizeof record);
    // EPIPE only means that the oldest records were overwritten.
    if (size < 0 && errno == EPIPE) continue;
    if (size <= 0) break;
    text.append(record, size);
  }
  return text;
}

std::string KernelLog::read_file() {
  std::string text = read_to_end(descriptor, offset - tail.size());
  if (!text.starts_with(tail)) {
    // The file was truncated, and may since have grown past `offset`.
    text = read_to_end(descriptor, 0);
    offset = 0;
    tail.clear();
  }
  if (text.size() == tail.size()) return {};
  const size_t partial_line_start = tail.rfind('\n') + 1;
  offset += text.size() - tail.size();
  tail = text.substr(text.size() - std::min<size_t>(text.size(), TAIL_SIZE));
  return text.substr(partial_line_start);
}

void KernelLog::fall_back_to_journal(std::function<void()> on_unreadable) {
  if (descriptor >= 0) return;
  if (has_custom_path) {
    on_unreadable();
  } else {
    journal_pipe = follow_journal(std::move(on_unreadable));
  }
}

std::string KernelLog::read_journal() {
  std::string text = std::move(partial_journal_line);
  char buffer[MAX_RECORD_SIZE];
  for (ssize_t size; (size = read(journal_pipe, buffer, sizeof buffer)) > 0;) text.append(buffer, size);
  const size_t complete_size = text.rfind('\n') + 1;
  partial_journal_line = text.substr(complete_size);
  text.resize(complete_size);
  return text;
}

std::string KernelLog::read_new_lines() {
  if (journal_pipe >= 0) return read_journal();
  if (is_device) return read_records();
  std::string text = read_file();
  if (struct stat status; stat(path.c_str(), &status) == 0 && status.st_ino != inode) {
    open_log();
    text += "\n" + read_file();
  }
  return text;
}
