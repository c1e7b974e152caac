#include "registry.h"

#include <algorithm>

#include "ggml-impl.h"

// One line for each directory of ops/. The first operator that matches a node takes it.
#define FOR_EACH_OPERATOR(X) \
  X(ATTENTION_OPERATOR)      \
  X(MATMUL_OPERATOR)

#define DECLARE(name) extern const Operator name;
FOR_EACH_OPERATOR(DECLARE)

std::span<const Operator* const> get_operators() {
#define ADDRESS(name) &name,
  static constexpr const Operator* OPERATORS[] = {FOR_EACH_OPERATOR(ADDRESS)};
  return OPERATORS;
}

GraphPlanner::GraphPlanner(const PlanContext& given) : context(given) {
  for (const Operator* op : get_operators()) planners.emplace_back(op->first_op, op->create_planner(context));
}

std::vector<Lifetime> GraphPlanner::get_lifetimes(int first) const {
  std::vector<Lifetime> lifetimes;
  // A later operator's too, since the first may still refuse the node once it is allocated.
  for (const auto& [first_op, planner] : planners) {
    if (context.graph->nodes[first]->op == first_op)
      std::ranges::copy(planner->get_lifetimes(first), std::back_inserter(lifetimes));
  }
  return lifetimes;
}

std::optional<FusedOp> GraphPlanner::plan(int first) {
  for (const auto& [first_op, planner] : planners) {
    if (context.graph->nodes[first]->op != first_op) continue;
    if (std::optional<FusedOp> fused = planner->plan(first)) return fused;
  }
  return std::nullopt;
}
