// Intercepts llama.cpp's calls to the Vulkan loader with the linker's --wrap, so neither needs a patch.
#include "vulkan_hooks.h"

#include <vulkan/vulkan.h>

#include <algorithm>
#include <functional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "device_selection.h"
#include "dry_run.h"
#include "gpu_health.h"
#include "gpu_properties.h"
#include "monitor_hooks.h"
#include "pipeline_hooks.h"
#include "submission_budget.h"
#include "vulkan_support.h"

namespace {

VkInstance ggml_instance = VK_NULL_HANDLE;

// Lists only the host's GPUs. If there is none, the user has overridden the guard, so all devices are listed.
VkResult enumerate_devices(VkInstance instance, uint32_t* count, VkPhysicalDevice* output) {
  ggml_instance = instance;
  uint32_t total_count = 0;
  if (const VkResult result = vkEnumeratePhysicalDevices(instance, &total_count, nullptr)) return result;
  std::vector<VkPhysicalDevice> devices(total_count);
  if (const VkResult result = vkEnumeratePhysicalDevices(instance, &total_count, devices.data())) {
    return result;
  }
  if (std::ranges::any_of(devices, is_host_gpu)) {
    std::erase_if(devices, std::not_fn(is_host_gpu));
  }
  check_shader_packs(devices);
  *count = output ? std::min<size_t>(*count, devices.size()) : devices.size();
  if (output) std::copy_n(devices.begin(), *count, output);
  return *count < devices.size() ? VK_INCOMPLETE : VK_SUCCESS;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info, const VkAllocationCallbacks* allocator,
                       VkDevice* device) {
  update_multiplication_budget(get_compute_unit_count(physical));
  if (!is_dry_run) start_gpu_monitoring(physical);
  if (const VkResult result = vkCreateDevice(physical, info, allocator, device)) return result;
  open_shader_packs(physical, *device);
  // A dry run submits nothing through the monitor, and only compiles the test's shader.
  const VkResult result = start_result_monitor(ggml_instance, physical, *device, *info, is_tool_run || is_dry_run);
  if (result != VK_SUCCESS) vkDestroyDevice(*device, allocator);
  return result;
}

VkResult queue_submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  if (!is_dry_run) return monitored_queue_submit(queue, count, infos, fence);
  std::vector<VkSubmitInfo> signals_only(infos, infos + count);
  for (VkSubmitInfo& info : signals_only) info.commandBufferCount = 0;
  return vkQueueSubmit(queue, count, signals_only.data(), fence);
}

template <typename Function>
PFN_vkVoidFunction cast_hook(Function function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

}  // namespace

// Mesa writes its cache on low-priority threads, and drops their queued jobs at exit. It joins
// them only when the instance is destroyed, which llama.cpp never does.
void flush_shader_cache() { vkDestroyInstance(ggml_instance, nullptr); }

extern "C" PFN_vkVoidFunction __wrap_vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  static const std::unordered_map<std::string_view, PFN_vkVoidFunction> hooks = {
      {"vkEnumeratePhysicalDevices", cast_hook<PFN_vkEnumeratePhysicalDevices>(enumerate_devices)},
      {"vkCreateDevice", cast_hook<PFN_vkCreateDevice>(create_device)},
      {"vkCreateShaderModule", cast_hook<PFN_vkCreateShaderModule>(create_shader_module)},
      {"vkCreateComputePipelines", cast_hook<PFN_vkCreateComputePipelines>(create_pipelines)},
      {"vkDestroyDevice", cast_hook<PFN_vkDestroyDevice>(destroy_device)},
      {"vkAllocateCommandBuffers", cast_hook<PFN_vkAllocateCommandBuffers>(allocate_command_buffers)},
      {"vkFreeCommandBuffers", cast_hook<PFN_vkFreeCommandBuffers>(free_command_buffers)},
      {"vkDestroyCommandPool", cast_hook<PFN_vkDestroyCommandPool>(destroy_command_pool)},
      {"vkCmdDispatch", cast_hook<PFN_vkCmdDispatch>(cmd_dispatch)},
      {"vkEndCommandBuffer", cast_hook<PFN_vkEndCommandBuffer>(end_command_buffer)},
      {"vkQueueSubmit", cast_hook<PFN_vkQueueSubmit>(queue_submit)},
      {"vkWaitForFences", cast_hook<PFN_vkWaitForFences>(monitored_wait_for_fences)},
      {"vkGetFenceStatus", cast_hook<PFN_vkGetFenceStatus>(monitored_get_fence_status)},
      {"vkWaitSemaphores", cast_hook<PFN_vkWaitSemaphores>(monitored_wait_semaphores)},
  };
  const auto found = hooks.find(name);
  return found != hooks.end() ? found->second : __real_vkGetInstanceProcAddr(instance, name);
}
