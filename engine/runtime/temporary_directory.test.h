#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

struct TemporaryDirectory {
  TemporaryDirectory() {
    if (!mkdtemp(path.data())) abort();
  }
  ~TemporaryDirectory() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "engine-test-XXXXXX";
};
