#include "mapped_buffer.h"

#include "vulkan_support.h"

namespace {

uint32_t find_memory_type(VkPhysicalDevice physical, uint32_t allowed_types, VkMemoryPropertyFlags preferred) {
  constexpr VkMemoryPropertyFlags REQUIRED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkPhysicalDeviceMemoryProperties properties;
  vkGetPhysicalDeviceMemoryProperties(physical, &properties);
  for (const VkMemoryPropertyFlags flags : {REQUIRED | preferred, REQUIRED}) {
    for (uint32_t type = 0; type < properties.memoryTypeCount; type++) {
      if ((allowed_types >> type & 1) && (properties.memoryTypes[type].propertyFlags & flags) == flags) return type;
    }
  }
  throw VulkanError{VK_ERROR_OUT_OF_DEVICE_MEMORY};
}

}  // namespace

// It delegates so that the destructor runs if the body throws.
MappedBuffer::MappedBuffer(VkPhysicalDevice physical, VkDevice device, size_t word_count, VkMemoryPropertyFlags preferred)
    : MappedBuffer(device) {
  auto buffer_info = make_structure<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  buffer_info.size = word_count * sizeof(uint32_t);
  buffer_info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  require_success(vkCreateBuffer(device, &buffer_info, nullptr, &buffer));

  VkMemoryRequirements requirements;
  vkGetBufferMemoryRequirements(device, buffer, &requirements);
  auto memory_info = make_structure<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  memory_info.allocationSize = requirements.size;
  memory_info.memoryTypeIndex = find_memory_type(physical, requirements.memoryTypeBits, preferred);
  require_success(vkAllocateMemory(device, &memory_info, nullptr, &memory));
  require_success(vkBindBufferMemory(device, buffer, memory, 0));

  void* address = nullptr;
  require_success(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &address));
  words = {static_cast<uint32_t*>(address), word_count};
}

MappedBuffer::~MappedBuffer() {
  vkDestroyBuffer(device, buffer, nullptr);
  vkFreeMemory(device, memory, nullptr);
}
