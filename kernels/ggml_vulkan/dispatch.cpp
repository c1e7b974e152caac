#include "dispatch.h"

#include <map>

#include "core/registry.h"
#include "kernels.h"
#include "repacked_weights.h"

namespace {

vk_pipeline get_pipeline(vk_device& device, const Variant& variant) {
  static std::mutex mutex;
  // Never freed, since a device destroys its pipelines when the program ends.
  static auto& pipelines = *new std::map<vk_device_ref, std::map<Variant, vk_pipeline>, std::owner_less<>>;
  const std::lock_guard lock(mutex);
  vk_pipeline& pipeline = pipelines[device][variant];
  if (pipeline && pipeline->compiled) return pipeline;

  pipeline = std::make_shared<vk_pipeline_struct>();
  pipeline->name = variant.get_pipeline_name();
  pipeline->push_constant_size = sizeof(Dispatch::push_constants);
  pipeline->parameter_count = Dispatch::BINDING_COUNT;
  pipeline->wg_denoms = {1, 1, 1};
  pipeline->initialized = true;
  const std::span spirv = get_shader_spirv(variant.shader->name);
  // In the order of core/workgroup.glsl.
  std::vector constants = {variant.workgroup_size, find_arch(device->properties.deviceName)->wave_size};
  constants.insert(constants.end(), variant.constants.begin(), variant.constants.end());
  ggml_vk_create_pipeline_func(device, pipeline, spirv.size_bytes(), spirv.data(), "main", Dispatch::BINDING_COUNT, {1, 1, 1},
                               constants,
                               /*disable_robustness=*/true, /*require_full_subgroups=*/false, /*required_subgroup_size=*/0);
  return pipeline;
}

void record_dispatch(ggml_backend_vk_context* context, vk_context& commands, const Dispatch& dispatch) {
  const auto bind = [&](size_t index) {
    if (dispatch.bindings[index].is_conversion_buffer) return ggml_vk_subbuffer(context, context->prealloc_y);
    const Binding& binding = dispatch.bindings[dispatch.bindings[index].first ? index : 0];
    vk_subbuffer subbuffer = ggml_vk_tensor_subbuffer(context, binding.first, true);
    subbuffer.size = static_cast<char*>(binding.last->data) - static_cast<char*>(binding.first->data) + ggml_nbytes(binding.last);
    return subbuffer;
  };
  vk_pipeline pipeline = get_pipeline(context->device, dispatch.variant);
  ggml_pipeline_request_descriptor_sets(context, pipeline, 1);
  ggml_vk_dispatch_pipeline(context, commands, pipeline, {bind(0), bind(1), bind(2), bind(3), bind(4), bind(5), bind(6), bind(7)},
                            dispatch.push_constants, dispatch.workgroup_counts);
}

// llama.cpp's own conversions use the same buffer, so this maintains the same bookkeeping.
void record_conversion(ggml_backend_vk_context* context, vk_context& commands, const Conversion& conversion) {
  if (context->prealloc_size_y < conversion.size) {
    context->prealloc_size_y = conversion.size;
    ggml_vk_preallocate_buffers(context, commands);
  }
  vk_pipeline_struct* pipeline = get_pipeline(context->device, conversion.dispatch.variant).get();
  if (!conversion.source || context->prealloc_y_last_tensor_used != conversion.source ||
      context->prealloc_y_last_pipeline_used != pipeline) {
    if (context->prealloc_y_need_sync) ggml_vk_sync_buffers(context, commands);
    record_dispatch(context, commands, conversion.dispatch);
    ggml_vk_sync_buffers(context, commands);
    context->prealloc_y_last_tensor_used = conversion.source;
    context->prealloc_y_last_pipeline_used = pipeline;
  }
  context->prealloc_y_need_sync = true;
}

}  // namespace

void restore_layouts(ggml_backend_vk_context* context, vk_context& commands, std::span<ggml_tensor* const> nodes,
                     std::span<const ggml_tensor* const> kept) {
  const auto restore_tensor = [&](const ggml_tensor* tensor) {
    if (!tensor || std::ranges::contains(kept, tensor) || !overlaps_interleaved(tensor)) return;
    GGML_LOG_INFO("ggml_vulkan: %s is no longer interleaved, since %s needs ggml's layout\n", tensor->name,
                  ggml_op_desc(nodes[0]));
    // This submits the commands that are recorded so far.
    ggml_vk_preallocate_buffers(context, commands);
    restore_layout(tensor);
  };
  for (const ggml_tensor* node : nodes) {
    restore_tensor(node);
    std::ranges::for_each(node->src, restore_tensor);
  }
}

void record_fused_op(ggml_backend_vk_context* context, vk_context& commands, const FusedOp& fused) {
  for (const ggml_tensor* tensor : fused.extra_inputs) context->unsynced_nodes_read.push_back(tensor);
  if (fused.conversion) record_conversion(context, commands, *fused.conversion);
  for (const Dispatch& dispatch : fused.dispatches) {
    if (&dispatch != &fused.dispatches.front()) ggml_vk_sync_buffers(context, commands);
    record_dispatch(context, commands, dispatch);
  }
}

void compile_custom_kernels(ggml_backend_t backend) {
  if (!ggml_backend_is_vk(backend)) return;
  vk_device& device = get_context(backend)->device;
  const std::optional<DeviceInfo> info = get_device_info(device);
  if (!info) return;
  for (const Operator* op : get_operators()) {
    for (const Variant& variant : op->list_variants(*info)) get_pipeline(device, variant);
  }
}
