#pragma once

#include <cstdint>
#include <optional>

#include "fault.h"

// Queries amdgpu for a GPU's resets and VM faults, which needs no privilege.
//
// Vulkan reports neither: after a soft recovery or a VM fault, the failed submission's fence is
// signalled as usual.
class AmdgpuFaultMonitor {
 public:
  // For the render node that RADV has open. Empty if there is none.
  static std::optional<AmdgpuFaultMonitor> find_for_render_node(unsigned major, unsigned minor);

  std::optional<Fault> find_fault() const;

  // Whether `find_fault` can detect a VM fault. Otherwise only the kernel's log shows one.
  bool reports_vm_faults() const;

 private:
  explicit AmdgpuFaultMonitor(int radv_descriptor);

  // A duplicate of RADV's descriptor, because amdgpu records VM faults per open file.
  int descriptor;
  // Never submitted to. amdgpu reports to a context every reset since its creation.
  uint32_t context = 0;
};
