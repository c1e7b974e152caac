#pragma once

#include <cstdlib>
#include <string_view>

// Detects the two test GPUs that deliberately complete submissions without executing them.

inline bool is_preloaded(std::string_view library) {
  const char* libraries = getenv("LD_PRELOAD");
  return libraries && std::string_view(libraries).contains(library);
}

// Under `simulate`. The emulator preloads the same shim, behind its own library.
inline bool is_simulated_gpu() { return is_preloaded("libamdgpu_noop_drm_shim.so") && !is_preloaded("liboldiron_emulator.so"); }

// Under `emulate --skip`.
inline bool is_emulator_skipping() {
  const char* count = getenv("AMDGPU_EMU_SKIP");
  return is_preloaded("liboldiron_emulator.so") && count && std::string_view(count) != "0";
}
