#pragma once

#include <vulkan/vulkan.h>

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "mapped_buffer.h"

// Shows whether the GPU executed a command buffer to its end. The kernel signals the fence of a job
// that it drops, so each command buffer ends by writing a word that the CPU clears at every submission.
// The command processor does the write, which needs no shader and no barrier.
class CompletionMarkers {
 public:
  CompletionMarkers(VkPhysicalDevice physical, VkDevice device) : physical(physical), device(device) {}

  // Throws VulkanError.
  void add_command_buffer(VkCommandPool pool, VkCommandBuffer commands);
  void remove_command_buffer(VkCommandBuffer commands);
  std::vector<VkCommandBuffer> get_command_buffers(VkCommandPool pool) const;

  // Call just before vkEndCommandBuffer.
  void record_write(VkCommandBuffer commands) const;

  // Call before `commands` is submitted as the submission numbered `serial`.
  void clear(VkCommandBuffer commands, uint64_t serial);

  // For a completed submission. False if `commands` has since been freed or submitted again.
  bool is_missing(VkCommandBuffer commands, uint64_t serial) const;

 private:
  struct Marker {
    VkCommandPool pool;
    size_t index;
    uint64_t serial;
  };

  volatile uint32_t& get_word(const Marker& marker) const;

  VkPhysicalDevice physical;
  VkDevice device;
  std::deque<MappedBuffer> buffers;
  std::vector<size_t> free_indices;
  std::unordered_map<VkCommandBuffer, Marker> markers;
};
