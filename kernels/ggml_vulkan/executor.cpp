#include "executor.h"

#include "core/graph.h"
#include "core/registry.h"
#include "dispatch.h"
#include "repack/interleave.h"
#include "repacked_weights.h"
#include "verify/hash.h"

namespace {

uint64_t hash_variants(const FusedOp& fused) {
  Hash hash;
  for (const Dispatch& dispatch : fused.dispatches) {
    hash.add_all(dispatch.variant.shader->name);
    hash.add(dispatch.variant.workgroup_size);
    hash.add_all(dispatch.variant.constants);
  }
  hash.add(fused.interleaved_inputs[0] != nullptr);
  return hash.get_value();
}

// Offers each node to the custom kernels before llama.cpp's shaders take it.
class CustomKernelPass : public vk_graph_pass {
 public:
  CustomKernelPass(ggml_backend_t backend, const ggml_cgraph* whole_graph, const GraphPass& pass)
      : vk_graph_pass(pass.nodes.begin, pass.nodes.end),
        backend(backend),
        context(get_context(backend)),
        graph(*whole_graph),
        disabled(pass.disabled) {
    graph.n_nodes = pass.lookahead_end;
    if (const std::optional<DeviceInfo> device = get_device_info(context->device)) {
      planner.emplace(PlanContext{&graph, *device, !context->device->disable_fusion, disabled, get_interleaved_row_count});
    }
  }

  // A failure in the back end is an exception or an abort, never a status.
  void execute() { ggml_vk_compute_pass(backend, &graph, *this); }

  std::vector<PlannedDispatch> plan() {
    plan_only = true;
    execute();
    return std::move(dispatches);
  }

 private:
  int claim_nodes(int first) override {
    fused = planner ? planner->plan(first) : std::nullopt;
    if (!fused) return 0;
    for (int offset = 0; offset < fused->node_count; offset++) {
      context->fused_ops_write_mask |= std::ranges::contains(fused->extra_outputs, graph.nodes[first + offset]) << offset;
    }
    return fused->node_count;
  }

  bool record_nodes(vk_context& commands, int first) override {
    const std::span nodes(graph.nodes + first, context->num_additional_fused_ops + 1);
    restore_layouts(context, commands, nodes, fused ? fused->interleaved_inputs : decltype(FusedOp::interleaved_inputs){});
    if (fused) record_fused_op(context, commands, *fused);
    return fused.has_value();
  }

  bool allows_fusion(int first) const override { return !disabled.contains(first, Optimization::FUSION); }
  bool allows_rms_partials(int first) const override { return !disabled.contains(first, Optimization::NORM_SPLIT); }

  void visit_dispatch(int first, const char* fusion_name) override {
    if (!is_computed(graph.nodes[first])) return;
    const int end = first + context->num_additional_fused_ops + 1;
    PlannedDispatch dispatch = {.nodes = {first, end},
                                .dependent_end = end,
                                .optimization = fusion_name ? std::optional(Optimization::FUSION) : std::nullopt,
                                .name = fusion_name ? fusion_name : "",
                                .write_mask = uint32_t(context->fused_ops_write_mask)};
    if (fused) {
      dispatch.dependent_end = fused->dependent_end;
      dispatch.optimization = fused->optimization;
      dispatch.name = fused->name;
      dispatch.variant_hash = hash_variants(*fused);
      dispatch.quantizes_activations = fused->conversion.has_value();
    } else if (ggml_vk_can_write_rms_partials(context, &graph, first)) {
      dispatch.dependent_end = end + 1;
      dispatch.optimization = Optimization::NORM_SPLIT;
      dispatch.name = "ADD_RMS_NORM_PARTIALS";
      dispatch.variant_hash = end - first;
    }
    dispatches.push_back(dispatch);
  }

  ggml_backend_t backend;
  ggml_backend_vk_context* context;
  ggml_cgraph graph;
  const DisabledOptimizations& disabled;
  std::optional<GraphPlanner> planner;
  std::optional<FusedOp> fused;
  std::vector<PlannedDispatch> dispatches;
};

// Bypasses the buffer's interface, which would convert repacked weights to ggml's layout.
void transfer_ranges(ggml_backend_t backend, auto copy_regions, std::span<const ByteRange> ranges, char* host) {
  std::vector<vk_buffer_region> regions;
  for (const auto& [tensor, offset, size] : ranges) {
    const vk_buffer& buffer = get_buffer_context(get_buffer(tensor)).dev_buffer;
    const size_t start = get_buffer_offset(tensor) + offset;
    if (!regions.empty() && regions.back().buf == buffer && regions.back().offset + regions.back().size == start) {
      regions.back().size += size;
    } else {
      regions.push_back({buffer, start, host, size});
    }
    host += size;
  }
  if (regions.empty()) return;
  ggml_backend_synchronize(backend);
  copy_regions(regions.data(), regions.size());
}

}  // namespace

std::vector<PlannedDispatch> VulkanExecutor::plan(const GraphPass& pass) { return CustomKernelPass(backend, graph, pass).plan(); }

void VulkanExecutor::execute(const GraphPass& pass) {
  // The back end fuses ADD with RMS_NORM until a small buffer is full, so a repeated pass must not use up more of it.
  size_t& offset = get_context(backend)->prealloc_size_add_rms_partials_offset;
  offset = rms_partials_offsets.try_emplace(pass.nodes.begin, offset).first->second;
  CustomKernelPass(backend, graph, pass).execute();
}

std::vector<char> VulkanExecutor::read(std::span<const ByteRange> ranges) {
  std::vector<char> bytes(get_total_size(ranges));
  transfer_ranges(backend, ggml_vk_buffer_read_n, ranges, bytes.data());
  return bytes;
}

void VulkanExecutor::write(std::span<const ByteRange> ranges, std::span<const char> bytes) {
  // vk_buffer_region has one pointer type for both directions.
  transfer_ranges(backend, ggml_vk_buffer_write_n, ranges, const_cast<char*>(bytes.data()));
}

int64_t VulkanExecutor::get_band_size() const {
  return find_arch(get_context(backend)->device->properties.deviceName)->wave_size;
}

std::vector<char> VulkanExecutor::read_band(const ggml_tensor* weights, size_t matrix_offset, int64_t band_index) {
  const BandShape band = {weights->type, ggml_row_size(weights->type, weights->ne[0]), size_t(get_band_size())};
  const int64_t first_row = band_index * band.row_count;
  std::vector<ByteRange> rows;
  for (int64_t row = first_row; row < std::min<int64_t>(first_row + band.row_count, weights->ne[1]); row++) {
    rows.push_back({weights, matrix_offset + row * weights->nb[1], band.row_bytes});
  }
  const std::vector<char> stored = read(rows);
  std::vector<char> plain = stored;
  if (first_row < get_interleaved_row_count(weights)) deinterleave_band(band, stored.data(), plain.data());
  return plain;
}
