#include "kernel_log.h"

#include <fstream>

#include "temporary_directory.test.h"
#include "testing/unit_test.h"

namespace {

struct LogFile {
  void append(const std::string& text) const { std::ofstream(path, std::ios::app) << text; }
  void overwrite(const std::string& text) const { std::ofstream(path) << text; }

  TemporaryDirectory directory;
  std::string path = directory.path + "/kern.log";
};

}  // namespace

TEST(only_lines_after_the_start_are_returned_and_only_once) {
  const LogFile file;
  file.append(std::string(2000, 'x') + "\nold\n");
  KernelLog log(file.path.c_str());
  CHECK(log.read_new_lines().empty());
  file.append("first\nsecond\n");
  CHECK(log.read_new_lines() == "first\nsecond\n");
  CHECK(log.read_new_lines().empty());
}

TEST(a_partial_line_is_repeated_in_full) {
  const LogFile file;
  file.append("old\n");
  KernelLog log(file.path.c_str());
  file.append("ring gfx ");
  CHECK(log.read_new_lines() == "ring gfx ");
  file.append("timeout\n");
  CHECK(log.read_new_lines() == "ring gfx timeout\n");
}

TEST(a_truncated_file_is_read_from_its_start_even_if_it_has_grown) {
  const LogFile file;
  file.append("old\n");
  KernelLog log(file.path.c_str());
  file.overwrite("a longer line\n");
  CHECK(log.read_new_lines() == "a longer line\n");
}

TEST(a_rotation_loses_no_line_of_either_file) {
  const LogFile file;
  file.append("old\n");
  KernelLog log(file.path.c_str());
  file.append("before\n");
  std::filesystem::rename(file.path, file.path + ".1");
  file.append("after\n");
  CHECK(log.read_new_lines() == "before\n\nafter\n");
}

TEST(a_missing_file_is_reported_and_followed_once_it_exists) {
  const LogFile file;
  KernelLog log(file.path.c_str());
  bool is_unreadable = false;
  log.fall_back_to_journal([&] { is_unreadable = true; });
  CHECK(is_unreadable);
  file.append("first\n");
  CHECK(log.read_new_lines() == "\nfirst\n");
}
