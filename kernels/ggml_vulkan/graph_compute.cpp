// The graph hooks of patches/ggml-vulkan-own-kernels.
#include "core/registry.h"
#include "device.h"
#include "executor.h"
#include "kernels.h"
#include "repacked_weights.h"
#include "verify/verifier.h"

namespace {

// Null if nothing is verified. The last one is never freed, since a thread may still compute while the process exits.
VerificationRecord* verification_record = nullptr;
bool compiles_references = false;

uint64_t hash_device(const vk_device& device) {
  Hash hash;
  hash.add_all(std::string_view(device->properties.deviceName));
  hash.add_all(std::array{device->properties.deviceID, device->properties.driverVersion, device->shader_core_count});
  return hash.get_value();
}

}  // namespace

void set_verification_record(const std::optional<std::string>& path) {
  delete std::exchange(verification_record, path ? new VerificationRecord(*path) : nullptr);
}

void enable_reference_compilation() {
  set_verification_record("");
  compiles_references = true;
}

ggml_status ggml_vk_custom_graph_compute(ggml_backend_t backend, ggml_cgraph* graph) {
  const ggml_backend_vk_context* context = get_context(backend);
  VulkanExecutor executor(backend, graph);
  if (verification_record) {
    // A graph is recorded for replay when it comes for the second time, so it has been verified already.
    const VerificationMode mode = context->replay.recording ? VerificationMode::APPLY_KNOWN_FAILURES
                                  : compiles_references     ? VerificationMode::COMPILE_REFERENCES
                                                            : VerificationMode::COMPARE;
    GraphVerifier(graph, executor, *verification_record, hash_device(context->device), mode).compute_graph();
  } else {
    executor.execute({{0, graph->n_nodes}, graph->n_nodes, {}});
  }
  return GGML_STATUS_SUCCESS;
}

void ggml_vk_custom_graph_optimize(ggml_backend_vk_context* context, ggml_cgraph* graph,
                                   ggml_backend_graph_optimize_params* params) {
  const std::optional<DeviceInfo> device = get_device_info(context->device);
  if (!device || context->device->disable_fusion) return;
  const DisabledOptimizations none;
  const GraphPlanner planner({graph, *device, true, none, get_interleaved_row_count});
  for (int first = 0; first < graph->n_nodes; first++) {
    for (const auto& [tensor, until] : planner.get_lifetimes(first)) {
      // The callback only stores the pointers.
      params->add_alloc_dep(params->user_data, const_cast<ggml_tensor*>(tensor), const_cast<ggml_tensor*>(until));
    }
  }
}
