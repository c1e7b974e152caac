// The settings of the kernels. The program that links them sets these before it uses a GPU.
#pragma once

#include <cstdint>
#include <utility>

enum class KernelSelection {
  UPSTREAM,
  // Custom kernels where they are faster.
  AUTO,
  // Custom kernels wherever they apply, for tests whose tensors are small.
  ALWAYS,
};

struct KernelSettings {
  KernelSelection selection = KernelSelection::AUTO;
  // 256, 512 or 1024.
  uint32_t max_workgroup_size = 1024;
};

inline KernelSettings kernel_settings;

class ScopedKernelSelection {
 public:
  explicit ScopedKernelSelection(KernelSelection selection) : previous(std::exchange(kernel_settings.selection, selection)) {}
  ~ScopedKernelSelection() { kernel_settings.selection = previous; }

 private:
  KernelSelection previous;
};
