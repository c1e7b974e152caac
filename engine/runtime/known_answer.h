#pragma once

#include <vulkan/vulkan.h>

#include <cstdint>
#include <vector>

#include "mapped_buffer.h"

// A small dispatch whose result the CPU knows, recorded once and submitted many times. It shares no
// memory with other work, so it needs no barrier.
class KnownAnswerTest {
 public:
  // Throws VulkanError.
  KnownAnswerTest(VkInstance instance, VkPhysicalDevice physical, VkDevice device, uint32_t queue_family, uint32_t group_count);
  KnownAnswerTest(const KnownAnswerTest&) = delete;
  KnownAnswerTest& operator=(const KnownAnswerTest&) = delete;
  ~KnownAnswerTest();

  VkCommandBuffer get_command_buffer() const { return commands; }

  // Call before each submission, so that an earlier result cannot pass.
  void clear_result();

  // Call once the submission is complete.
  bool is_result_correct() const;

 private:
  KnownAnswerTest(VkPhysicalDevice physical, VkDevice device, uint32_t group_count);
  void create_descriptor_set();
  void create_pipeline(VkInstance instance);
  void record_commands(VkInstance instance, uint32_t queue_family);

  VkDevice device;
  MappedBuffer table, checksums;
  std::vector<uint32_t> expected_checksums;
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  VkDescriptorPool descriptor_pool = VK_NULL_HANDLE;
  VkDescriptorSet descriptor_set = VK_NULL_HANDLE;
  VkShaderModule shader = VK_NULL_HANDLE;
  VkPipelineLayout pipeline_layout = VK_NULL_HANDLE;
  VkPipeline pipeline = VK_NULL_HANDLE;
  VkCommandPool command_pool = VK_NULL_HANDLE;
  VkCommandBuffer commands = VK_NULL_HANDLE;
};
