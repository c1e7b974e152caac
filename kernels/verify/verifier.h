// Computes a graph, and compares each new fused or custom dispatch with its reference on the way.
//
// A graph's memory is allocated as if nothing were fused, so the reference runs in place, on the model's real
// activations. It is the same nodes without the outermost optimization, and what it still uses is verified first.
#pragma once

#include <unordered_set>

#include "record.h"
#include "sample.h"
#include "signature.h"

enum class VerificationMode {
  COMPARE,
  // For a graph whose commands are recorded for replay, which must not wait for the GPU.
  APPLY_KNOWN_FAILURES,
  // For a dry run, which computes nothing and only needs the references' pipelines compiled.
  COMPILE_REFERENCES,
};

class GraphVerifier {
 public:
  GraphVerifier(const ggml_cgraph* graph, GraphExecutor& executor, VerificationRecord& record, uint64_t device_hash,
                VerificationMode mode);

  void compute_graph();

 private:
  struct SignedGroup : DispatchGroup {
    uint64_t signature;
  };

  // Disables the groups in `nodes` that are known to fail, and returns the first of the rest that is not verified.
  std::optional<SignedGroup> find_unverified_group(NodeRange nodes, int lookahead_end);
  void compute_nodes(NodeRange nodes, int lookahead_end);
  void compute_reference(const DispatchGroup& group);
  // If false, the group's inputs are intact and it must be planned again. Otherwise its results are in place.
  bool verify_group(const SignedGroup& group, int lookahead_end);
  bool verify_fusion(const SignedGroup& group, int lookahead_end);
  bool record_comparison(const SignedGroup& group, const Comparison& comparison);

  const ggml_cgraph* graph;
  GraphExecutor& executor;
  VerificationRecord& record;
  const SignatureCalculator signatures;
  const VerificationMode mode;
  DisabledOptimizations disabled;
  // Their comparisons were inconclusive, and are repeated in the next graph.
  std::unordered_set<uint64_t> deferred_signatures;
};
