// The results of earlier verifications, in memory and in an append-only file that processes share.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

enum class Verdict { PASSED, FAILED };

// Each line of the file is `passed SIGNATURE` or `failed SIGNATURE DESCRIPTION`, with 16 hexadecimal digits.
class VerificationRecord {
 public:
  // With an empty path, nothing outlives the process.
  explicit VerificationRecord(std::string path);

  // The first time that it returns a stored failure, it tells the user.
  std::optional<Verdict> find_verdict(uint64_t signature);
  bool has_failures() const;

  void add_pass(uint64_t signature);
  void add_failure(uint64_t signature, const std::string& description);

 private:
  void append_line(const std::string& line) const;

  const std::string path;
  mutable std::mutex mutex;
  std::unordered_map<uint64_t, Verdict> verdicts;
  // The descriptions of stored failures that the user has not been told of in this process.
  std::unordered_map<uint64_t, std::string> unreported_failures;
  bool contains_failure = false;
};
