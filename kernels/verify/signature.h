// Decides which dispatch groups are the same, so that each is verified once.
#pragma once

#include <set>

#include "dispatch_group.h"
#include "hash.h"

// A signature covers a group's operators, parameters, types, shapes, strides, aliasing and pipelines. Extents that
// follow the number of tokens or of cache cells count by size class, or every prompt length would be a new group.
class SignatureCalculator {
 public:
  SignatureCalculator(const ggml_cgraph* graph, uint64_t device_hash);

  uint64_t compute_signature(const DispatchGroup& group) const;

 private:
  void add_tensor(Hash& hash, const ggml_tensor* tensor) const;

  const ggml_cgraph* graph;
  uint64_t device_hash;
  std::set<int64_t> dynamic_extents;
};

// Exact up to 8. Above, each power of two has one class for multiples of 32 and one for extents with a partial tile.
int64_t get_size_class(int64_t extent);
