#pragma once

#include <string_view>

#include "arch_info.h"

// What planning needs to know of a GPU, its driver and the settings.
struct DeviceInfo {
  ArchInfo arch;
  uint32_t compute_unit_count;
  // Selects a kernel even where the work is too small for it to be the fastest.
  bool force_custom_kernels;
  // Whether the driver compiles a 24-bit multiply-add to one instruction.
  bool has_mad_i24;
  bool uses_llvm;
  uint32_t max_workgroup_size;
};

// RADV names the family in parentheses: "AMD Jaguar (RADV KAVERI (LLVM 20.1.8))". Null for any other device.
inline const ArchInfo* find_arch(std::string_view device_name) {
  constexpr std::string_view PREFIX = "RADV ";
  const size_t start = device_name.find(PREFIX);
  if (start == device_name.npos) return nullptr;
  const std::string_view rest = device_name.substr(start + PREFIX.size()), family = rest.substr(0, rest.find_first_of(" )"));
  for (const ArchFamily& entry : ARCH_FAMILIES) {
    if (entry.radv_name == family) return &entry.arch;
  }
  return nullptr;
}
