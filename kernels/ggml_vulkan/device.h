// Describes the back end's device to the planners.
#pragma once

#include "core/device_info.h"
#include "core/settings.h"
#include "ggml-vulkan-common.h"

// None if the device or the settings rule out custom kernels.
inline std::optional<DeviceInfo> get_device_info(const vk_device& device) {
  const std::string_view name = device->properties.deviceName;
  const ArchInfo* arch = find_arch(name);
  if (kernel_settings.selection == KernelSelection::UPSTREAM || !arch || !arch->supports_custom_kernels ||
      device->shader_core_count == 0) {
    return std::nullopt;
  }
  DeviceInfo info = {.arch = *arch,
                     .compute_unit_count = device->shader_core_count,
                     .force_custom_kernels = kernel_settings.selection == KernelSelection::ALWAYS,
                     .has_mad_i24 = device->properties.driverVersion >= VK_MAKE_API_VERSION(0, 25, 2, 0),
                     .uses_llvm = name.contains("(LLVM"),
                     .max_workgroup_size = kernel_settings.max_workgroup_size};
  // GGML_VK_DISABLE_F16 turns the feature off.
  info.arch.has_packed_f16 &= device->fp16;
  return info;
}

inline ggml_backend_vk_context* get_context(ggml_backend_t backend) {
  return static_cast<ggml_backend_vk_context*>(backend->context);
}

inline ggml_backend_buffer_t get_buffer(const ggml_tensor* tensor) {
  return (tensor->view_src ? tensor->view_src : tensor)->buffer;
}
inline size_t get_buffer_offset(const ggml_tensor* tensor) { return vk_tensor_offset(tensor) + tensor->view_offs; }
inline auto& get_buffer_context(ggml_backend_buffer_t buffer) {
  return *static_cast<ggml_backend_vk_buffer_context*>(buffer->context);
}
