#include "monitor_hooks.h"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "gpu_properties.h"
#include "test_gpu.h"
#include "vulkan_support.h"

namespace {

std::mutex monitors_mutex;
// By dispatch key. Never freed: llama.cpp destroys its devices in static destructors.
auto& monitors = *new std::map<const void*, std::unique_ptr<ResultMonitor>>;
std::atomic<PFN_vkCmdDispatch> next_cmd_dispatch = nullptr;

// The loader gives a device, its queues and its command buffers the same first word.
const void* get_dispatch_key(const void* dispatchable_handle) { return *static_cast<const void* const*>(dispatchable_handle); }

}  // namespace

VkResult start_result_monitor(VkInstance instance, VkPhysicalDevice physical, VkDevice device, const VkDeviceCreateInfo& info,
                              bool runs_known_answer_test) try {
  next_cmd_dispatch = load_function<PFN_vkCmdDispatch>(instance, "vkCmdDispatch");
  if (get_compute_unit_count(physical) == 0 || is_emulator_skipping()) return VK_SUCCESS;
  auto monitor = std::make_unique<ResultMonitor>(instance, physical, device, info, runs_known_answer_test);
  const std::lock_guard lock(monitors_mutex);
  monitors[get_dispatch_key(device)] = std::move(monitor);
  return VK_SUCCESS;
} catch (const VulkanError& error) {
  return error.result;
}

ResultMonitor* find_result_monitor(const void* dispatchable_handle) {
  const std::lock_guard lock(monitors_mutex);
  const auto found = monitors.find(get_dispatch_key(dispatchable_handle));
  return found == monitors.end() ? nullptr : found->second.get();
}

std::vector<ResultMonitor*> get_result_monitors() {
  const std::lock_guard lock(monitors_mutex);
  std::vector<ResultMonitor*> all;
  for (const auto& [key, monitor] : monitors) all.push_back(monitor.get());
  return all;
}

void destroy_device(VkDevice device, const VkAllocationCallbacks* allocator) {
  if (!device) return;
  std::unique_lock lock(monitors_mutex);
  monitors.erase(get_dispatch_key(device));
  lock.unlock();
  vkDestroyDevice(device, allocator);
}

VkResult allocate_command_buffers(VkDevice device, const VkCommandBufferAllocateInfo* info, VkCommandBuffer* command_buffers) {
  const VkResult result = vkAllocateCommandBuffers(device, info, command_buffers);
  ResultMonitor* monitor = find_result_monitor(device);
  if (result != VK_SUCCESS || !monitor) return result;
  try {
    monitor->add_command_buffers(info->commandPool, {command_buffers, info->commandBufferCount});
    return VK_SUCCESS;
  } catch (const VulkanError& error) {
    free_command_buffers(device, info->commandPool, info->commandBufferCount, command_buffers);
    return error.result;
  }
}

void free_command_buffers(VkDevice device, VkCommandPool pool, uint32_t count, const VkCommandBuffer* command_buffers) {
  if (ResultMonitor* monitor = find_result_monitor(device)) monitor->remove_command_buffers({command_buffers, count});
  vkFreeCommandBuffers(device, pool, count, command_buffers);
}

void destroy_command_pool(VkDevice device, VkCommandPool pool, const VkAllocationCallbacks* allocator) {
  if (ResultMonitor* monitor = find_result_monitor(device)) monitor->remove_command_pool(pool);
  vkDestroyCommandPool(device, pool, allocator);
}

void cmd_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (ResultMonitor* monitor = find_result_monitor(commands)) monitor->add_dispatch(commands, uint64_t{x} * y * z);
  next_cmd_dispatch.load()(commands, x, y, z);
}

VkResult end_command_buffer(VkCommandBuffer commands) {
  if (ResultMonitor* monitor = find_result_monitor(commands)) monitor->end_command_buffer(commands);
  return vkEndCommandBuffer(commands);
}
