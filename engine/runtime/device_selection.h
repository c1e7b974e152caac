#pragma once

#include <vulkan/vulkan.h>

#include <span>
#include <string>
#include <string_view>

#include "config.h"

// The entry of `families` that `device_name` contains, or "". RADV puts the family in parentheses:
// "AMD Jaguar (RADV KAVERI (LLVM 20.1.8))".
inline std::string match_gpu_family(std::string_view device_name, std::span<const std::string> families) {
  for (const std::string& family : families) {
    if (device_name.contains(family + ")") || device_name.contains(family + " (")) return family;
  }
  return "";
}

inline std::string find_host_gpu_family(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device, &properties);
  return match_gpu_family(properties.deviceName, get_engine_config().gpu_families);
}

inline bool is_host_gpu(VkPhysicalDevice device) { return !find_host_gpu_family(device).empty(); }
