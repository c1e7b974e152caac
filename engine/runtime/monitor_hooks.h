#pragma once

#include <vulkan/vulkan.h>

#include <vector>

#include "result_monitor.h"

// Keeps a ResultMonitor for each AMD device, and forwards the device's command buffer calls to it.

// Call for each new device. On failure the caller destroys the device.
VkResult start_result_monitor(VkInstance instance, VkPhysicalDevice physical, VkDevice device, const VkDeviceCreateInfo& info,
                              bool runs_known_answer_test);

// For a VkDevice, VkQueue or VkCommandBuffer. Null if its device has no monitor.
ResultMonitor* find_result_monitor(const void* dispatchable_handle);

std::vector<ResultMonitor*> get_result_monitors();

// Replacements for the Vulkan functions of these names.
void destroy_device(VkDevice device, const VkAllocationCallbacks* allocator);
VkResult allocate_command_buffers(VkDevice device, const VkCommandBufferAllocateInfo* info, VkCommandBuffer* command_buffers);
void free_command_buffers(VkDevice device, VkCommandPool pool, uint32_t count, const VkCommandBuffer* command_buffers);
void destroy_command_pool(VkDevice device, VkCommandPool pool, const VkAllocationCallbacks* allocator);
void cmd_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z);
VkResult end_command_buffer(VkCommandBuffer commands);
