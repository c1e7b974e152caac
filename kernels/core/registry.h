#pragma once

#include "operator.h"

// In order of priority.
std::span<const Operator* const> get_operators();

// Offers each node of a graph to every operator in turn.
class GraphPlanner {
 public:
  explicit GraphPlanner(const PlanContext& context);
  // The operators' planners refer to its context.
  GraphPlanner(const GraphPlanner&) = delete;

  std::vector<Lifetime> get_lifetimes(int first) const;
  std::optional<FusedOp> plan(int first);

 private:
  const PlanContext context;
  std::vector<std::pair<ggml_op, std::unique_ptr<OperatorPlanner>>> planners;
};
