#pragma once

#include <vulkan/vulkan.h>

#include <cstdint>

// Checks for a GPU fault after each successful wait, before the caller reads a result.

// False in a probe. The launcher compares a probe's results with the CPU's and hides its messages, so
// a probe runs no known-answer test and prints no warning.
inline bool is_tool_run = false;

// Call before creating a VkDevice for `device`.
void start_gpu_monitoring(VkPhysicalDevice device);

// Raises any fault that the kernel's log or driver shows. Returns false once a fault has been raised.
bool check_gpu_health();

// Replacements for the Vulkan functions. After a fault they return VK_ERROR_DEVICE_LOST.
VkResult monitored_queue_submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence);
VkResult monitored_get_fence_status(VkDevice device, VkFence fence);
VkResult monitored_wait_for_fences(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 wait_all, uint64_t timeout);
VkResult monitored_wait_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info, uint64_t timeout);

// Tests each GPU that has had a submission since its last known-answer test, and raises any fault.
void run_known_answer_tests();

uint64_t get_submission_count();
