#include "verifier.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "ggml-impl.h"
#include "matmul_reference.h"

namespace {

// Disables a group's optimization until the end of the scope.
class ScopedDisable {
 public:
  ScopedDisable(DisabledOptimizations& disabled, const DispatchGroup& group) : disabled(disabled), group(group) {
    disabled.insert(group.nodes.begin, group.get_optimization());
  }
  ~ScopedDisable() { disabled.erase(group.nodes.begin, group.get_optimization()); }

 private:
  DisabledOptimizations& disabled;
  const DispatchGroup& group;
};

}  // namespace

GraphVerifier::GraphVerifier(const ggml_cgraph* graph, GraphExecutor& executor, VerificationRecord& record, uint64_t device_hash,
                             VerificationMode mode)
    : graph(graph), executor(executor), record(record), signatures(graph, device_hash), mode(mode) {}

void GraphVerifier::compute_graph() {
  const NodeRange nodes = {0, graph->n_nodes};
  if (mode != VerificationMode::APPLY_KNOWN_FAILURES) return compute_nodes(nodes, nodes.end);
  if (record.has_failures()) find_unverified_group(nodes, nodes.end);
  executor.execute({nodes, nodes.end, disabled});
}

std::optional<GraphVerifier::SignedGroup> GraphVerifier::find_unverified_group(NodeRange nodes, int lookahead_end) {
  while (true) {
    const size_t disabled_count = disabled.size();
    std::optional<SignedGroup> unverified;
    for (const DispatchGroup& group : group_dispatches(executor.plan({nodes, lookahead_end, disabled}))) {
      const uint64_t signature = signatures.compute_signature(group);
      const std::optional<Verdict> verdict = record.find_verdict(signature);
      if (verdict == Verdict::FAILED) disabled.insert(group.nodes.begin, group.get_optimization());
      if (verdict) continue;
      // A group that contains a failed one never gets a verdict of its own.
      if (record.has_failures() && group.get_optimization() != Optimization::CUSTOM_KERNEL) {
        const ScopedDisable reference(disabled, group);
        find_unverified_group(group.nodes, group.nodes.end);
      }
      if (!unverified && !deferred_signatures.contains(signature)) unverified = {group, signature};
    }
    if (disabled.size() == disabled_count) return unverified;
  }
}

void GraphVerifier::compute_nodes(NodeRange nodes, int lookahead_end) {
  while (nodes.begin < nodes.end) {
    const std::optional<SignedGroup> group = find_unverified_group(nodes, lookahead_end);
    const int verified_end = group ? group->nodes.begin : nodes.end;
    if (verified_end > nodes.begin) {
      // These nodes can change the layout of weights, so the group is planned again after them.
      executor.execute({{nodes.begin, verified_end}, lookahead_end, disabled});
      nodes.begin = verified_end;
    } else if (verify_group(*group, lookahead_end)) {
      nodes.begin = group->nodes.end;
    }
  }
}

void GraphVerifier::compute_reference(const DispatchGroup& group) {
  const ScopedDisable reference(disabled, group);
  compute_nodes(group.nodes, group.nodes.end);
}

bool GraphVerifier::verify_group(const SignedGroup& group, int lookahead_end) {
  const bool is_fusion = group.get_optimization() != Optimization::CUSTOM_KERNEL;
  if (mode == VerificationMode::COMPILE_REFERENCES) {
    if (is_fusion) compute_reference(group);
    record.add_pass(group.signature);
    return false;
  }
  if (is_fusion) return verify_fusion(group, lookahead_end);

  const ggml_tensor* node = graph->nodes[group.nodes.begin];
  poison_memory(executor, sample_matmul_results(node, executor.get_band_size()));
  executor.execute({group.nodes, lookahead_end, disabled});
  return record_comparison(group, compare_matmul_with_cpu(executor, node, group.dispatches.front().quantizes_activations));
}

bool GraphVerifier::verify_fusion(const SignedGroup& group, int lookahead_end) {
  const std::vector<const ggml_tensor*> outputs = find_outputs(graph, group.nodes);
  std::vector<std::vector<ByteRange>> samples;
  for (const ggml_tensor* output : outputs) samples.push_back(sample_rows(executor, output));
  const std::vector<ByteRange> overwritten_inputs = find_overwritten_inputs(graph, group.nodes);
  const std::vector<char> saved_inputs = executor.read(overwritten_inputs);

  const size_t disabled_count = disabled.size();
  compute_reference(group);
  // If part of the reference has failed, the group is no longer what would run.
  if (disabled.size() == disabled_count) {
    std::vector<std::vector<char>> expected;
    for (const std::vector<ByteRange>& rows : samples) expected.push_back(executor.read(rows));
    for (const std::vector<ByteRange>& rows : samples) poison_memory(executor, rows);
    executor.write(overwritten_inputs, saved_inputs);

    // It runs last, so that a first run has the same results as later ones, bit for bit.
    executor.execute({group.nodes, lookahead_end, disabled});
    Comparison comparison;
    for (const auto& [output, rows, expected_bytes] : std::views::zip(outputs, samples, expected)) {
      comparison.merge(compare_rows(output, executor.read(rows), expected_bytes));
    }
    if (record_comparison(group, comparison)) return true;
  }
  executor.write(overwritten_inputs, saved_inputs);
  return false;
}

bool GraphVerifier::record_comparison(const SignedGroup& group, const Comparison& comparison) {
  const std::string description = describe_group(graph, group);
  GGML_LOG_DEBUG("oldiron: verified %s: %.3f of the tolerance\n", description.c_str(), comparison.error_ratio);
  if (comparison.is_mismatch()) {
    record.add_failure(group.signature, std::format("{} differed from its reference by {:.3g} times the tolerance", description,
                                                    comparison.error_ratio));
  } else if (comparison.is_conclusive) {
    record.add_pass(group.signature);
  } else {
    deferred_signatures.insert(group.signature);
  }
  return !comparison.is_mismatch();
}
