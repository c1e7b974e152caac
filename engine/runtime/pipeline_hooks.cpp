#include "pipeline_hooks.h"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <string>
#include <unordered_map>

#include "config.h"
#include "crash_handler.h"
#include "dry_run.h"
#include "launcher_ipc.h"
#include "shader_pack.h"

namespace {

// Guards everything below: llama.cpp compiles on several threads.
std::mutex mutex;
std::unordered_map<VkShaderModule, uint64_t> module_hashes;
// Only for RADV devices.
std::unordered_map<VkDevice, ShaderPacks> shader_packs;

std::string get_pack_directory() { return get_engine_config().shader_pack_directory.value_or(protocol::Path{}).value; }

VkPhysicalDeviceProperties get_device_properties(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device, &properties);
  return properties;
}

uint64_t compute_pipeline_key(const VkComputePipelineCreateInfo& info) {
  const VkSpecializationInfo* constants = info.stage.pSpecializationInfo;
  const auto* subgroup = static_cast<const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo*>(info.stage.pNext);
  const uint64_t parts[] = {
      module_hashes[info.stage.module],
      constants ? hash_bytes(constants->pData, constants->dataSize) : 0,
      info.stage.flags,
      subgroup ? subgroup->requiredSubgroupSize : 0,
      info.pNext != nullptr,  // robustness is disabled
  };
  return hash_bytes(parts, sizeof parts);
}

VkResult compile_pipeline(VkDevice device, VkPipelineCache cache, uint64_t key, const VkComputePipelineCreateInfo& info,
                          VkPipeline* pipeline) {
  record_event(protocol::CompileStarted{});
  active_compile_count++;
  const VkResult result = vkCreateComputePipelines(device, cache, 1, &info, nullptr, pipeline);
  active_compile_count--;
  record_event(protocol::CompileFinished{});
  size_t size = 0;
  if (result == VK_SUCCESS && is_dry_run && !vkGetPipelineCacheData(device, cache, &size, nullptr)) {
    ShaderPacks::Bytes data(size);
    if (!vkGetPipelineCacheData(device, cache, &size, data.data())) {
      const std::lock_guard lock(mutex);
      if (shader_packs.contains(device)) shader_packs.at(device).add_pipeline(key, data);
    }
  }
  return result;
}

}  // namespace

void check_shader_packs(const std::vector<VkPhysicalDevice>& devices) {
  static std::once_flag once;
  std::vector<VkPhysicalDeviceProperties> properties(devices.size());
  std::ranges::transform(devices, properties.begin(), get_device_properties);
  if (!devices.empty()) std::call_once(once, report_incompatible_packs, get_pack_directory(), properties);
}

void open_shader_packs(VkPhysicalDevice physical, VkDevice device) {
  const VkPhysicalDeviceProperties properties = get_device_properties(physical);
  if (!std::string(properties.deviceName).contains("RADV")) return;
  const std::lock_guard lock(mutex);
  shader_packs.insert_or_assign(device, ShaderPacks(get_pack_directory(), properties));
}

bool save_shader_pack(const char* path) {
  const std::lock_guard lock(mutex);
  return shader_packs.size() == 1 && shader_packs.begin()->second.save(path);
}

VkResult create_shader_module(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* allocator,
                              VkShaderModule* module) {
  if (info->pCode[0] == 0) {
    fprintf(stderr,
            "oldiron: this bundle has no shaders for a feature of this GPU: "
            "build one for its chip (see `oldiron detect`)\n");
    return VK_ERROR_FEATURE_NOT_PRESENT;
  }
  const VkResult result = vkCreateShaderModule(device, info, allocator, module);
  const std::lock_guard lock(mutex);
  if (result == VK_SUCCESS) module_hashes[*module] = hash_bytes(info->pCode, info->codeSize);
  return result;
}

// llama.cpp creates one pipeline per call, with no pipeline cache.
VkResult create_pipelines(VkDevice device, VkPipelineCache caller_cache, uint32_t count, const VkComputePipelineCreateInfo* info,
                          const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
  if (count != 1 || caller_cache || allocator) {
    return vkCreateComputePipelines(device, caller_cache, count, info, allocator, pipeline);
  }
  std::unique_lock lock(mutex);
  const uint64_t key = compute_pipeline_key(*info);
  const bool has_packs = shader_packs.contains(device);
  const ShaderPacks::Bytes cache_data = has_packs ? shader_packs.at(device).find(key) : ShaderPacks::Bytes{};
  lock.unlock();

  const VkPipelineCacheCreateInfo cache_info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0, cache_data.size(),
                                                cache_data.data()};
  VkPipelineCache cache;
  if (const VkResult result = vkCreatePipelineCache(device, &cache_info, nullptr, &cache)) {
    return result;
  }
  // RADV honours this flag whether or not its feature was enabled.
  VkComputePipelineCreateInfo cache_only_info = *info;
  cache_only_info.flags |= VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT;
  VkResult result =
      has_packs ? vkCreateComputePipelines(device, cache, 1, &cache_only_info, nullptr, pipeline) : VK_PIPELINE_COMPILE_REQUIRED;
  if (result == VK_SUCCESS) {
    record_event(protocol::CacheHit{});
  } else {
    result = compile_pipeline(device, cache, key, *info, pipeline);
  }
  vkDestroyPipelineCache(device, cache, nullptr);
  return result;
}
