// Selects the variant and the split-K count of a matched attention, and builds its dispatches.
#include "attention.h"
#include "core/graph.h"
#include "interface.h"

namespace {

// The specialization constants from id 2 on.
struct AttentionSpecialization {
  uint32_t heads_per_workgroup, value_size;
};

std::string describe_variant(const Variant& variant) {
  const auto [heads_per_workgroup, value_size] = variant.get_specialization<AttentionSpecialization>();
  return "v" + std::to_string(value_size) + "_x" + std::to_string(heads_per_workgroup);
}

constexpr Shader ATTENTION = {"attention", describe_variant};

// A workgroup has one wave for each SIMD, and each wave stores the result of at most one head.
uint32_t get_wave_count(const DeviceInfo& device) { return device.arch.simd_count; }

Variant make_variant(uint32_t heads_per_workgroup, uint32_t value_size, const DeviceInfo& device) {
  return {ATTENTION, get_wave_count(device) * device.arch.wave_size, AttentionSpecialization{heads_per_workgroup, value_size}};
}

// The heads of a workgroup share each load of the cache, but fewer workgroups may leave compute units idle.
uint32_t select_heads_per_workgroup(const Attention& attention, uint32_t split_k_count, const DeviceInfo& device) {
  const auto is_valid = [&](uint32_t head_count) {
    const uint32_t workgroup_count = attention.get_head_count() / head_count * split_k_count * attention.get_token_count();
    return attention.get_gqa_ratio() % head_count == 0 &&
           (workgroup_count >= device.compute_unit_count || device.force_custom_kernels);
  };
  uint32_t head_count = get_wave_count(device);
  while (head_count > 1 && !is_valid(head_count)) head_count--;
  return head_count;
}

class AttentionPlanner : public OperatorPlanner {
 public:
  explicit AttentionPlanner(const PlanContext& context) : context(context) {}

  std::vector<Lifetime> get_lifetimes(int first) const override {
    const std::optional<Attention> attention = match_attention(context, first);
    if (!attention) return {};
    return {{attention->queries, attention->output}, {attention->scores, attention->output}};
  }

  std::optional<FusedOp> plan(int first) override {
    const std::optional<Attention> attention = match_attention(context, first);
    if (!attention || !context.allows(first, Optimization::FUSION)) return std::nullopt;
    const auto& [node_count, keys, values, queries, mask, scores, output, scale] = *attention;
    if (!are_word_aligned({keys, values}) || overlaps_any(output, {keys, values, queries, mask, scores}) ||
        overlaps_any(scores, {values, mask})) {
      return std::nullopt;
    }

    const uint32_t split_k_count =
        std::clamp(attention->get_cell_count() / MIN_SPLIT_CELLS, 1u, context.device.compute_unit_count);
    AttentionPushConstants constants = {.cell_count = attention->get_cell_count(),
                                        .key_size = uint32_t(keys->ne[0]),
                                        .head_count = attention->get_head_count(),
                                        .gqa_ratio = attention->get_gqa_ratio(),
                                        .split_k_count = split_k_count,
                                        .is_reduce_pass = false,
                                        .scale = scale,
                                        .key_cell_stride = uint32_t(keys->nb[1] / VEC4_BYTES),
                                        .key_head_stride = uint32_t(keys->nb[2] / VEC4_BYTES),
                                        .value_row_stride = uint32_t(values->nb[1] / VEC4_BYTES),
                                        .value_head_stride = uint32_t(values->nb[2] / VEC4_BYTES),
                                        .query_token_stride = uint32_t(queries->nb[1] / VEC8_BYTES),
                                        .query_head_stride = uint32_t(queries->nb[2] / VEC8_BYTES),
                                        .mask_token_stride = uint32_t(mask->nb[1] / sizeof(float))};
    FusedOp fused{"ATTENTION", Optimization::FUSION, node_count};
    const auto add_dispatch = [&](uint32_t heads_per_workgroup, uint32_t cell_workgroup_count) {
      fused.dispatches.push_back(
          {make_variant(heads_per_workgroup, values->ne[1], context.device),
           {constants.head_count / heads_per_workgroup, cell_workgroup_count, attention->get_token_count()},
           {keys, values, queries, mask, output, scores},
           constants});
    };
    add_dispatch(select_heads_per_workgroup(*attention, split_k_count, context.device), split_k_count);
    if (split_k_count > 1) {
      constants.is_reduce_pass = true;
      add_dispatch(1, 1);
      fused.extra_outputs = {scores};
    }
    return fused;
  }

 private:
  const PlanContext& context;
};

}  // namespace

std::set<Variant> list_attention_variants(const DeviceInfo& device) {
  std::set<Variant> variants;
  for (const uint32_t value_size : VALUE_SIZES) {
    for (uint32_t head_count = 1; head_count <= get_wave_count(device); head_count++)
      variants.insert(make_variant(head_count, value_size, device));
  }
  return variants;
}

std::unique_ptr<OperatorPlanner> create_attention_planner(const PlanContext& context) {
  return std::make_unique<AttentionPlanner>(context);
}
