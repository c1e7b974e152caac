#pragma once

#include <vulkan/vulkan.h>

// Thrown inside a hook, which catches it and returns `result` to llama.cpp.
struct VulkanError {
  VkResult result;
};

inline void require_success(VkResult result) {
  if (result != VK_SUCCESS) throw VulkanError{result};
}

// A zeroed structure with `sType` set.
template <typename Structure>
Structure make_structure(VkStructureType type) {
  Structure structure = {};
  structure.sType = type;
  return structure;
}

extern "C" PFN_vkVoidFunction __real_vkGetInstanceProcAddr(VkInstance, const char*);

// The function that llama.cpp would get without the engine's hooks.
template <typename Function>
Function load_function(VkInstance instance, const char* name) {
  return reinterpret_cast<Function>(__real_vkGetInstanceProcAddr(instance, name));
}
