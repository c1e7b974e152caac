#include "shader_pack.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "launcher_ipc.h"

namespace {

struct PackHeader {
  char magic[8] = {'o', 'i', 'p', 'a', 'c', 'k', '0', '1'};
  uint8_t driver_uuid[VK_UUID_SIZE] = {};
  uint64_t entry_count = 0;
};

template <typename T>
bool read_value(std::istream& file, T& value) {
  return bool(file.read(reinterpret_cast<char*>(&value), sizeof value));
}

template <typename T>
void write_value(std::ostream& file, const T& value) {
  file.write(reinterpret_cast<const char*>(&value), sizeof value);
}

std::vector<std::filesystem::path> list_packs(const std::string& directory) {
  std::vector<std::filesystem::path> packs;
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(directory, ignored)) {
    if (file.path().extension() == ".pack") packs.push_back(file.path());
  }
  return packs;
}

bool is_compatible(const PackHeader& header, const VkPhysicalDeviceProperties& device) {
  return !memcmp(header.magic, PackHeader().magic, sizeof header.magic) &&
         !memcmp(header.driver_uuid, device.pipelineCacheUUID, VK_UUID_SIZE);
}

// Hashes the KAVERI of "AMD Jaguar (RADV KAVERI (LLVM 20.1.8))".
uint64_t hash_gpu_family(const VkPhysicalDeviceProperties& device) {
  std::string_view name = device.deviceName;
  name.remove_prefix(name.rfind("RADV ") + strlen("RADV "));
  return hash_bytes(name.data(), std::min(name.find_first_of(" )"), name.size()));
}

}  // namespace

void report_incompatible_packs(const std::string& directory, const std::vector<VkPhysicalDeviceProperties>& devices) {
  for (const auto& pack : list_packs(directory)) {
    std::ifstream file(pack, std::ios::binary);
    PackHeader header;
    const auto matches_header = [&](const auto& device) { return is_compatible(header, device); };
    if (read_value(file, header) && std::ranges::any_of(devices, matches_header)) continue;
    fprintf(stderr, "oldiron: ignoring %s: another driver made it\n", pack.c_str());
    record_event(protocol::ShaderPackRejected{});
  }
}

// Stable, because libstdc++ is linked statically and packs are written by the program that reads them.
uint64_t hash_bytes(const void* data, size_t size) {
  return std::hash<std::string_view>{}({static_cast<const char*>(data), size});
}

ShaderPacks::ShaderPacks(const std::string& directory, const VkPhysicalDeviceProperties& device)
    // The PCI ids come from `device`: a family has many, and they do not affect the machine code.
    : cache_header{sizeof cache_header, VK_PIPELINE_CACHE_HEADER_VERSION_ONE, device.vendorID, device.deviceID, {}},
      family_hash(hash_gpu_family(device)) {
  memcpy(cache_header.pipelineCacheUUID, device.pipelineCacheUUID, VK_UUID_SIZE);
  for (const auto& pack : list_packs(directory)) {
    std::ifstream file(pack, std::ios::binary);
    PackHeader header;
    if (!read_value(file, header) || !is_compatible(header, device)) continue;
    std::error_code ignored;
    const uint64_t size = std::filesystem::file_size(pack, ignored);
    Entry entry{};
    for (uint64_t i = 0; i < header.entry_count && read_value(file, entry); i++) {
      if (entry.size <= size) index.try_emplace(entry.key, files.size(), entry);
    }
    files.push_back(std::move(file));
  }
}

ShaderPacks::Bytes ShaderPacks::find(uint64_t key) {
  const auto found = index.find(key ^ family_hash);
  if (found == index.end()) return {};
  const auto& [file_index, entry] = found->second;
  Bytes data(sizeof cache_header + entry.size);
  memcpy(data.data(), &cache_header, sizeof cache_header);
  char* body = data.data() + sizeof cache_header;
  std::ifstream& file = files[file_index];
  file.clear();
  file.seekg(entry.offset).read(body, entry.size);
  // The driver trusts these bytes, and they are machine code.
  return file && hash_bytes(body, entry.size) == entry.checksum ? data : Bytes{};
}

void ShaderPacks::add_pipeline(uint64_t key, const Bytes& cache_data) {
  added_pipelines[key ^ family_hash].assign(cache_data.begin() + sizeof cache_header, cache_data.end());
}

bool ShaderPacks::save(const std::string& path) const {
  std::ofstream file(path, std::ios::binary);
  PackHeader header;
  memcpy(header.driver_uuid, cache_header.pipelineCacheUUID, VK_UUID_SIZE);
  header.entry_count = added_pipelines.size();
  write_value(file, header);
  uint64_t offset = sizeof header + header.entry_count * sizeof(Entry);
  for (const auto& [key, body] : added_pipelines) {
    write_value(file, Entry{key, offset, body.size(), hash_bytes(body.data(), body.size())});
    offset += body.size();
  }
  for (const auto& [key, body] : added_pipelines) file.write(body.data(), body.size());
  return bool(file.flush());
}
