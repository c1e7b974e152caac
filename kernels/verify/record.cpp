#include "record.h"

#include <fcntl.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <format>
#include <fstream>

VerificationRecord::VerificationRecord(std::string given_path) : path(std::move(given_path)) {
  constexpr int SIGNATURE_END = std::string_view("passed 0123456789abcdef").size();
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    uint64_t signature = 0;
    int length = 0;
    // A full disk can cut a line short. Its group is then verified again.
    if (sscanf(line.c_str(), "%*6s %16" SCNx64 "%n", &signature, &length) != 1 || length != SIGNATURE_END) continue;
    if (line.starts_with("passed")) verdicts.try_emplace(signature, Verdict::PASSED);
    if (line.starts_with("failed")) {
      verdicts[signature] = Verdict::FAILED;
      unreported_failures[signature] = line.substr(SIGNATURE_END);
      contains_failure = true;
    }
  }
}

std::optional<Verdict> VerificationRecord::find_verdict(uint64_t signature) {
  const std::lock_guard lock(mutex);
  if (const auto failure = unreported_failures.extract(signature)) {
    fprintf(stderr, "oldiron: still disabled (dispatch-mismatch):%s. To test it again, delete %s\n", failure.mapped().c_str(),
            path.c_str());
  }
  const auto found = verdicts.find(signature);
  return found == verdicts.end() ? std::nullopt : std::optional(found->second);
}

bool VerificationRecord::has_failures() const {
  const std::lock_guard lock(mutex);
  return contains_failure;
}

void VerificationRecord::add_pass(uint64_t signature) {
  const std::lock_guard lock(mutex);
  verdicts.try_emplace(signature, Verdict::PASSED);
  append_line(std::format("passed {:016x}\n", signature));
}

void VerificationRecord::add_failure(uint64_t signature, const std::string& description) {
  const std::lock_guard lock(mutex);
  verdicts[signature] = Verdict::FAILED;
  contains_failure = true;
  append_line(std::format("failed {:016x} {}\n", signature, description));
  fprintf(stderr,
          "oldiron: disabled (dispatch-mismatch): %s.\n"
          "  The run continues without it, and its output is not affected. Please send `ironctl report`.\n",
          description.c_str());
}

// One write, so that lines of concurrent processes do not mix. If it fails, the next run only verifies again.
void VerificationRecord::append_line(const std::string& line) const {
  const int descriptor = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0) return;
  [[maybe_unused]] const ssize_t written = write(descriptor, line.data(), line.size());
  close(descriptor);
}
