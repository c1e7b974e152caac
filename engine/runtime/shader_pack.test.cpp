#include "shader_pack.h"

#include <cstring>

#include "temporary_directory.test.h"
#include "testing/unit_test.h"

namespace {

constexpr size_t CACHE_HEADER_SIZE = sizeof(VkPipelineCacheHeaderVersionOne);

VkPhysicalDeviceProperties make_device(const char* name = "AMD Jaguar (RADV KAVERI)") {
  VkPhysicalDeviceProperties device = {};
  strcpy(device.deviceName, name);
  return device;
}

// A pack with the body "first" under key 1 and "second" under key 2.
struct Fixture {
  Fixture() {
    ShaderPacks packs(directory.path, make_device());
    for (const auto& [key, body] : {std::pair(1, "first"), std::pair(2, "second")}) {
      const std::string data = std::string(CACHE_HEADER_SIZE, 0) + body;
      packs.add_pipeline(key, {data.begin(), data.end()});
    }
    CHECK(packs.save(path));
  }

  std::string find_body(uint64_t key, const VkPhysicalDeviceProperties& device = make_device()) const {
    const ShaderPacks::Bytes data = ShaderPacks(directory.path, device).find(key);
    return data.empty() ? "" : std::string(data.begin() + CACHE_HEADER_SIZE, data.end());
  }

  TemporaryDirectory directory;
  std::string path = directory.path + "/test.pack";
};

}  // namespace

TEST(a_saved_pipeline_is_found_by_its_key) {
  const Fixture fixture;
  CHECK(fixture.find_body(1) == "first" && fixture.find_body(2) == "second" && fixture.find_body(3).empty());
}

TEST(the_cache_header_has_the_running_devices_pci_id) {
  const Fixture fixture;
  auto device = make_device("AMD Liverpool (RADV KAVERI (LLVM 20.1.8))");
  device.deviceID = 0x9920;
  const ShaderPacks::Bytes data = ShaderPacks(fixture.directory.path, device).find(1);
  CHECK(data.size() > CACHE_HEADER_SIZE);
  VkPipelineCacheHeaderVersionOne header;
  memcpy(&header, data.data(), sizeof header);
  CHECK(header.deviceID == 0x9920);
}

TEST(another_driver_or_gpu_family_misses) {
  const Fixture fixture;
  auto device = make_device();
  device.pipelineCacheUUID[VK_UUID_SIZE - 1] = 1;
  CHECK(fixture.find_body(1, device).empty());
  CHECK(fixture.find_body(1, make_device("AMD Radeon (RADV HAWAII)")).empty());
}

TEST(a_corrupt_byte_at_any_offset_never_returns_a_wrong_body) {
  const Fixture fixture;
  std::fstream file(fixture.path, std::ios::in | std::ios::out | std::ios::binary);
  for (size_t offset = 0; offset < std::filesystem::file_size(fixture.path); offset++) {
    const char original = file.seekg(offset).get();
    file.seekp(offset).put(~original).flush();
    CHECK(fixture.find_body(1) == "first" || fixture.find_body(1).empty());
    CHECK(fixture.find_body(2) == "second" || fixture.find_body(2).empty());
    file.seekp(offset).put(original).flush();
  }
}

TEST(a_pack_truncated_at_any_length_misses) {
  const Fixture fixture;
  for (size_t size = std::filesystem::file_size(fixture.path); size-- > 0;) {
    std::filesystem::resize_file(fixture.path, size);
    CHECK(fixture.find_body(1).empty() || fixture.find_body(2).empty());
  }
}
