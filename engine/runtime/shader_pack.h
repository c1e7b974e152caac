#pragma once

#include <vulkan/vulkan.h>

#include <cstdint>
#include <fstream>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

// Compiled pipelines, each as the body of a Vulkan pipeline cache with one entry.
//
// A pack is a header, a table sorted by key, and the bodies. The key only finds a candidate: the
// driver looks it up by its own hash, so a stale or colliding entry is a miss.
class ShaderPacks {
 public:
  using Bytes = std::vector<char>;

  // Indexes every *.pack in `directory` that this driver wrote.
  ShaderPacks(const std::string& directory, const VkPhysicalDeviceProperties& device);

  // Data for vkCreatePipelineCache; empty when no pack has the key.
  Bytes find(uint64_t key);

  void add_pipeline(uint64_t key, const Bytes& cache_data);
  bool save(const std::string& path) const;

 private:
  struct Entry {
    uint64_t key, offset, size, checksum;
  };

  VkPipelineCacheHeaderVersionOne cache_header{};
  // Mixed into every key, since the driver's UUID is the same for all families.
  uint64_t family_hash = 0;
  std::vector<std::ifstream> files;
  std::unordered_map<uint64_t, std::pair<size_t, Entry>> index;
  std::map<uint64_t, Bytes> added_pipelines;
};

// Warns about each pack in `directory` that is compatible with none of `devices`.
void report_incompatible_packs(const std::string& directory, const std::vector<VkPhysicalDeviceProperties>& devices);

uint64_t hash_bytes(const void* data, size_t size);
