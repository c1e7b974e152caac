#include "output_files.h"

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>

extern "C" decltype(fopen) __real_fopen;
extern "C" decltype(fclose) __real_fclose;
extern "C" decltype(fflush) __real_fflush;
extern "C" decltype(fwrite) __real_fwrite;
extern "C" decltype(write) __real_write;
extern "C" decltype(writev) __real_writev;

namespace {

// A server may fail to write a file for every request.
constexpr size_t MAX_WRITE_FAILURE_COUNT = 256;
// Used as the path for a pipe or a socket.
constexpr char UNNAMED_STDOUT[] = "standard output";

struct OutputFile {
  FILE* stream;
  std::string path;
  std::optional<WriteFailure> failure;
};

struct OutputFiles {
  explicit OutputFiles(OutputPolicy policy) : policy(policy) {}

  const OutputPolicy policy;
  std::mutex mutex;
  // By descriptor.
  std::map<int, OutputFile> open_files;
  // Of files that are closed or were never opened, oldest first.
  std::deque<WriteFailure> failures;
};

// Null until tracking starts. Never freed: files are closed in static destructors.
std::atomic<OutputFiles*> output_files = nullptr;

std::string find_mount_point(const std::string& path) {
  std::error_code ignored;
  std::filesystem::path current = std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  std::optional<dev_t> device;
  std::string mount_point = "/";
  for (; current.has_relative_path(); current = current.parent_path()) {
    struct stat status;
    if (stat(current.c_str(), &status) != 0) continue;
    if (device && *device != status.st_dev) return mount_point;
    device = status.st_dev;
    mount_point = current;
  }
  struct stat root;
  return stat("/", &root) == 0 && device == root.st_dev ? "/" : mount_point;
}

// A partial download, or NAME.NUMBER.tmp from llama.cpp's fs_write_atomic.
bool is_download_cache_path(const std::filesystem::path& path) {
  const std::string number = path.stem().extension();
  const bool has_number = number.size() > 1 && number.find_first_not_of("0123456789", 1) == number.npos;
  return path.extension() == ".downloadInProgress" || (path.extension() == ".tmp" && has_number);
}

// Prints the failure at once: the run may go on for hours.
WriteFailure report_write_failure(const std::string& path, int error) {
  const std::string disk = path == UNNAMED_STDOUT ? "" : " to the disk at " + find_mount_point(path);
  const WriteFailure failure = {
      path,
      error,
      path + " could not be written" + disk + ": " + strerror(error),
      is_download_cache_path(path),
  };
  if (!failure.is_cache_file) dprintf(STDERR_FILENO, "oldiron: %s\n", failure.detail.c_str());
  return failure;
}

void add_write_failure(OutputFiles& files, WriteFailure failure) {
  if (files.failures.size() == MAX_WRITE_FAILURE_COUNT) files.failures.pop_front();
  files.failures.push_back(std::move(failure));
}

// Preserves errno, which holds the error.
void record_write_error(int descriptor) {
  const int error = errno;
  OutputFiles* files = output_files;
  // Standard error is written from signal handlers, which must not take the lock.
  if (!files || descriptor == STDERR_FILENO || error == EINTR || error == EAGAIN) return;
  const std::lock_guard lock(files->mutex);
  const auto found = files->open_files.find(descriptor);
  if (found != files->open_files.end() && !found->second.failure) {
    found->second.failure = report_write_failure(found->second.path, error);
  }
  errno = error;
}

FILE* record_open(FILE* stream, const char* path, std::string_view mode) {
  const int error = errno;
  OutputFiles* files = output_files;
  // llama.cpp's console opens the terminal if there is one.
  if (!files || !path || mode.find_first_of("wa") == mode.npos || strcmp(path, "/dev/tty") == 0) return stream;
  const std::lock_guard lock(files->mutex);
  // llama-imatrix rewrites its file as it goes, and only the last attempt matters.
  if (mode.contains('w')) std::erase_if(files->failures, [&](const WriteFailure& failure) { return failure.path == path; });
  if (stream) {
    files->open_files[fileno(stream)] = {stream, path, {}};
  } else {
    add_write_failure(*files, report_write_failure(path, error));
  }
  errno = error;
  return stream;
}

// `error` is 0 if fclose succeeded.
void record_close(OutputFiles& files, OutputFile file, int error) {
  const std::lock_guard lock(files.mutex);
  if (!file.failure && error != 0) file.failure = report_write_failure(file.path, error);
  if (!file.failure) return;
  if (files.policy == OutputPolicy::RPC_WORKER) unlink(file.path.c_str());
  add_write_failure(files, *std::move(file.failure));
}

// The error of a buffered write that no hook saw, such as one inside fprintf, or 0.
int flush_stream(FILE* stream) {
  if (__real_fflush(stream) != 0) return errno;
  return ferror(stream) ? EIO : 0;
}

}  // namespace

void track_output_files(OutputPolicy policy) {
  auto* files = new OutputFiles(policy);
  std::error_code ignored;
  const std::string target = std::filesystem::read_symlink("/proc/self/fd/1", ignored);
  files->open_files[STDOUT_FILENO] = {stdout, target.starts_with('/') ? target : UNNAMED_STDOUT, {}};
  output_files = files;
}

std::optional<WriteFailure> find_write_failure(int exit_status) {
  OutputFiles* files = output_files;
  if (!files) return {};
  const std::lock_guard lock(files->mutex);
  for (auto& [descriptor, file] : files->open_files) {
    const int error = flush_stream(file.stream);
    if (!file.failure && error != 0) file.failure = report_write_failure(file.path, error);
    if (file.failure && !file.failure->is_cache_file) return file.failure;
  }
  for (const WriteFailure& failure : files->failures) {
    const bool explains_exit = exit_status != 0 && failure.is_out_of_space();
    if (failure.is_cache_file ? explains_exit : files->policy == OutputPolicy::TOOL) return failure;
  }
  return {};
}

std::optional<WriteFailure> take_write_failure(std::string_view suffix) {
  OutputFiles* files = output_files;
  if (!files) return {};
  const std::lock_guard lock(files->mutex);
  const auto matches = [&](const WriteFailure& failure) { return failure.path.ends_with(suffix); };
  const auto found = std::ranges::find_if(files->failures, matches);
  if (found == files->failures.end()) return {};
  WriteFailure failure = *found;
  std::erase_if(files->failures, matches);
  return failure;
}

extern "C" FILE* __wrap_fopen(const char* path, const char* mode) { return record_open(__real_fopen(path, mode), path, mode); }

extern "C" int __wrap_fclose(FILE* stream) {
  OutputFiles* files = output_files;
  if (!files) return __real_fclose(stream);
  std::unique_lock lock(files->mutex);
  auto entry = files->open_files.extract(fileno(stream));
  lock.unlock();
  if (!entry) return __real_fclose(stream);

  const int flush_error = flush_stream(stream);
  // A network file system may report the error only here.
  const int status = __real_fclose(stream);
  const int error = flush_error != 0 ? flush_error : status != 0 ? errno : 0;
  record_close(*files, std::move(entry.mapped()), error);
  if (error == 0) return 0;
  errno = error;
  return EOF;
}

extern "C" int __wrap_fflush(FILE* stream) {
  const int status = __real_fflush(stream);
  if (status != 0 && stream) record_write_error(fileno(stream));
  return status;
}

extern "C" size_t __wrap_fwrite(const void* data, size_t size, size_t count, FILE* stream) {
  const size_t written = __real_fwrite(data, size, count, stream);
  if (written < count && size > 0) record_write_error(fileno(stream));
  return written;
}

// std::ofstream opens with fopen, and then writes to the descriptor with these two.
extern "C" ssize_t __wrap_write(int descriptor, const void* data, size_t size) {
  const ssize_t written = __real_write(descriptor, data, size);
  if (written < 0) record_write_error(descriptor);
  return written;
}

extern "C" ssize_t __wrap_writev(int descriptor, const iovec* buffers, int count) {
  const ssize_t written = __real_writev(descriptor, buffers, count);
  if (written < 0) record_write_error(descriptor);
  return written;
}
