#include "self_test.h"

#include "registry.h"
#include "settings.h"

std::vector<CaseResult> run_self_test_cases(ggml_backend_t backend, const SelfTestConfig& config) {
  std::vector<CaseResult> results;
  // The cases are too small for the kernels to be selected on merit, so each source has cases of its own.
  for (const KernelSource source : {KernelSource::CUSTOM, KernelSource::UPSTREAM}) {
    const bool is_custom = source == KernelSource::CUSTOM;
    if (is_custom && (kernel_settings.selection == KernelSelection::UPSTREAM || config.is_minimal)) continue;
    const ScopedKernelSelection selection(is_custom ? KernelSelection::ALWAYS : KernelSelection::UPSTREAM);
    for (const Operator* op : get_operators()) {
      op->build_test_graphs(config, source, [&](TestGraph graph) { graph.compute(backend, config.is_dry_run, results); });
    }
  }
  return results;
}
