// The result of planning: the dispatches that replace some nodes of a graph.
#pragma once

#include <optional>
#include <vector>

#include "ggml.h"
#include "optimization.h"
#include "variant.h"

inline uint32_t ceil_div(uint32_t dividend, uint32_t divisor) { return (dividend + divisor - 1) / divisor; }

// The bytes from the start of `first` to the end of `last`, which are in the same buffer.
struct Binding {
  const ggml_tensor *first, *last;
  // The back end's scratch buffer for converted inputs, in place of the tensors.
  bool is_conversion_buffer = false;
  Binding(const ggml_tensor* tensor = nullptr) : first(tensor), last(tensor) {}
  Binding(const ggml_tensor* first, const ggml_tensor* last) : first(first), last(last) {}

  static Binding get_conversion_buffer() {
    Binding binding;
    binding.is_conversion_buffer = true;
    return binding;
  }
};

struct Dispatch {
  static constexpr size_t BINDING_COUNT = 8, PUSH_CONSTANT_WORDS = 24;
  using Bindings = std::array<Binding, BINDING_COUNT>;

  Dispatch(const Variant& variant, std::array<uint32_t, 3> workgroup_counts, const Bindings& bindings, const auto& push_constants)
      : variant(variant),
        workgroup_counts(workgroup_counts),
        bindings(bindings),
        push_constants(pack_words<PUSH_CONSTANT_WORDS>(push_constants)) {}

  Variant variant;
  std::array<uint32_t, 3> workgroup_counts;
  // Binding 0 is required. The shader must not access one that is left empty.
  Bindings bindings;
  std::array<uint32_t, PUSH_CONSTANT_WORDS> push_constants;
};

// Fills the conversion buffer, unless it already holds the same conversion of `source`.
struct Conversion {
  Dispatch dispatch;
  size_t size;
  // Null if the result depends on more than one tensor, so that it is never reused.
  const ggml_tensor* source;
};

// The back end's write mask has one bit for each.
inline constexpr int MAX_FUSED_NODES = 30;

struct FusedOp {
  // In messages, such as "MUL_MAT_SWIGLU".
  const char* name;
  // The outermost one that it uses.
  Optimization optimization;
  int node_count;
  // A barrier separates them.
  std::vector<Dispatch> dispatches{};
  // Runs before them.
  std::optional<Conversion> conversion{};
  // The back end places barriers by the nodes' sources and the last node's result. These are accessed as well.
  std::vector<const ggml_tensor*> extra_outputs{}, extra_inputs{};
  // Any other interleaved tensor is converted to ggml's layout first.
  std::array<const ggml_tensor*, 2> interleaved_inputs{};
  // The nodes before this index must run before the results have the values that the graph defines.
  int dependent_end = 0;
};

// Keeps the memory of `tensor` from being reused by any node up to `until`.
struct Lifetime {
  const ggml_tensor *tensor, *until;
};
