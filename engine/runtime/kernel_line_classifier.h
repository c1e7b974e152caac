#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "fault.h"

// Queries the launcher whether lines of the kernel's log show a fault of a GPU in use. That starts a
// process while the GPU is idle, so messages that were harmless once are not sent again.
class KernelLineClassifier {
 public:
  // The signature of query_launcher.
  using Query = std::function<std::optional<std::string>(const protocol::Event& event, std::string_view input)>;

  explicit KernelLineClassifier(Query query) : query(std::move(query)) {}

  // Lines that name any other device are ignored.
  void add_device(const std::string& pci_address);

  std::optional<Fault> find_fault(std::string_view lines);

 private:
  Query query;
  std::vector<std::string> pci_addresses;
  std::unordered_set<std::string> harmless_keys;
};
