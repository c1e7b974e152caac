#pragma once

#include <vulkan/vulkan.h>

#include <vector>

// Serves llama.cpp's pipelines from the bundle's shader packs, and counts hits and compiles.

// Warns once about each pack that is compatible with none of `devices`.
void check_shader_packs(const std::vector<VkPhysicalDevice>& devices);
void open_shader_packs(VkPhysicalDevice physical, VkDevice device);

// Writes the pipelines that a dry run compiled. Fails unless exactly one GPU is in use.
bool save_shader_pack(const char* path);

// Replacements for vkCreateShaderModule and vkCreateComputePipelines.
VkResult create_shader_module(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* allocator,
                              VkShaderModule* module);
VkResult create_pipelines(VkDevice device, VkPipelineCache caller_cache, uint32_t count, const VkComputePipelineCreateInfo* info,
                          const VkAllocationCallbacks* allocator, VkPipeline* pipeline);
