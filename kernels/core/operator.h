// What each directory of ops/ provides. Planning does not depend on Vulkan.
#pragma once

#include <functional>
#include <memory>

#include "device_info.h"
#include "fused_op.h"
#include "test_graph.h"

struct PlanContext {
  const ggml_cgraph* graph;
  DeviceInfo device;
  // False under GGML_VK_DISABLE_FUSION.
  bool allows_fusion;
  const DisabledOptimizations& disabled;
  // How many rows of a matrix, from the first, have the interleaved layout.
  uint32_t (*get_interleaved_row_count)(const ggml_tensor*);

  bool allows(int node_index, Optimization optimization) const {
    return (allows_fusion || optimization == Optimization::CUSTOM_KERNEL) && !disabled.contains(node_index, optimization);
  }
};

// Plans one graph. It may keep state from one node to a later one.
class OperatorPlanner {
 public:
  virtual ~OperatorPlanner() = default;

  // Before the graph is allocated: the lifetimes without which `plan` would have to refuse node `first`.
  virtual std::vector<Lifetime> get_lifetimes(int first) const = 0;

  // After the graph is allocated, for ascending values of `first`.
  virtual std::optional<FusedOp> plan(int first) = 0;
};

enum class KernelSource { CUSTOM, UPSTREAM };
using TestGraphConsumer = std::function<void(TestGraph)>;

struct Operator {
  std::string_view name;
  // Its planner is called only at nodes with this op.
  ggml_op first_op;
  std::unique_ptr<OperatorPlanner> (*create_planner)(const PlanContext&);
  // Every variant that its planner can select on this device.
  std::set<Variant> (*list_variants)(const DeviceInfo&);
  void (*build_test_graphs)(const SelfTestConfig&, KernelSource, const TestGraphConsumer&);
  // For scripts/profile-kernel: the names of the arguments that describe one shape, and its graph.
  std::string_view shape_arguments;
  TestGraph (*build_shape_graph)(std::span<const std::string> arguments);
};
