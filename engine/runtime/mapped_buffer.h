#pragma once

#include <vulkan/vulkan.h>

#include <cstdint>
#include <span>

// A buffer of 32-bit words in host-coherent memory, mapped for its lifetime.
class MappedBuffer {
 public:
  // Uses a memory type with the `preferred` properties if there is one. Throws VulkanError.
  MappedBuffer(VkPhysicalDevice physical, VkDevice device, size_t word_count, VkMemoryPropertyFlags preferred);
  MappedBuffer(const MappedBuffer&) = delete;
  MappedBuffer& operator=(const MappedBuffer&) = delete;
  ~MappedBuffer();

  VkBuffer get_handle() const { return buffer; }
  std::span<uint32_t> get_words() const { return words; }

 private:
  explicit MappedBuffer(VkDevice device) : device(device) {}

  VkDevice device;
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  std::span<uint32_t> words;
};
