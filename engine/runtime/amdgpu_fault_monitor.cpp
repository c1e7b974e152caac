#include "amdgpu_fault_monitor.h"

#include <fcntl.h>
#include <libdrm/amdgpu_drm.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <filesystem>

namespace {

bool call_ioctl(int descriptor, unsigned long request, void* argument) {
  return TEMP_FAILURE_RETRY(ioctl(descriptor, request, argument)) == 0;
}

uint64_t query_context_flags(int descriptor, uint32_t context) {
  drm_amdgpu_ctx query = {};
  query.in.op = AMDGPU_CTX_OP_QUERY_STATE2;
  query.in.ctx_id = context;
  // `drm_amdgpu_ctx` is a union: a reply overwrites `in.ctx_id` with `out.state.hangs`, which is always 0.
  const bool has_reply = call_ioctl(descriptor, DRM_IOCTL_AMDGPU_CTX, &query) && query.in.ctx_id == 0;
  return has_reply && context != 0 ? query.out.state.flags : 0;
}

// All zeros if there was none, or before Linux 6.7.
drm_amdgpu_info_gpuvm_fault query_last_vm_fault(int descriptor) {
  drm_amdgpu_info_gpuvm_fault fault = {};
  drm_amdgpu_info query = {};
  query.query = AMDGPU_INFO_GPUVM_FAULT;
  query.return_pointer = reinterpret_cast<uintptr_t>(&fault);
  query.return_size = sizeof fault;
  call_ioctl(descriptor, DRM_IOCTL_AMDGPU_INFO, &query);
  return fault;
}

}  // namespace

std::optional<AmdgpuFaultMonitor> AmdgpuFaultMonitor::find_for_render_node(unsigned major, unsigned minor) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int candidate = std::stoi(entry.path().filename());
    struct stat status;
    if (fstat(candidate, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(major, minor)) {
      return AmdgpuFaultMonitor(candidate);
    }
  }
  return {};
}

AmdgpuFaultMonitor::AmdgpuFaultMonitor(int radv_descriptor) : descriptor(fcntl(radv_descriptor, F_DUPFD_CLOEXEC, 0)) {
  drm_amdgpu_ctx request = {};
  request.in.op = AMDGPU_CTX_OP_ALLOC_CTX;
  if (call_ioctl(descriptor, DRM_IOCTL_AMDGPU_CTX, &request)) context = request.out.alloc.ctx_id;
}

std::optional<Fault> AmdgpuFaultMonitor::find_fault() const {
  if (const auto vm_fault = query_last_vm_fault(descriptor); vm_fault.status != 0) {
    char detail[100];
    snprintf(detail, sizeof detail, "the GPU accessed the unmapped address 0x%" PRIx64, uint64_t{vm_fault.addr});
    return Fault{"vm-fault", detail};
  }
  const uint64_t flags = query_context_flags(descriptor, context);
  if (flags & AMDGPU_CTX_QUERY2_FLAGS_VRAMLOST) {
    return Fault{"device-lost", "the kernel reset the GPU, and its memory was lost"};
  }
  if (flags & AMDGPU_CTX_QUERY2_FLAGS_RESET) {
    return Fault{"ring-timeout", "the kernel stopped work on the GPU that took too long"};
  }
  return {};
}

bool AmdgpuFaultMonitor::reports_vm_faults() const {
  // Linux 6.7.
  constexpr int MIN_DRM_MINOR = 55;
  drm_version version = {};
  if (!call_ioctl(descriptor, DRM_IOCTL_VERSION, &version) || version.version_minor < MIN_DRM_MINOR) return false;
  drm_amdgpu_info_device device = {};
  drm_amdgpu_info query = {};
  query.query = AMDGPU_INFO_DEV_INFO;
  query.return_pointer = reinterpret_cast<uintptr_t>(&device);
  query.return_size = sizeof device;
  // The fault handler of GFX6 does not record the fault for the process.
  return call_ioctl(descriptor, DRM_IOCTL_AMDGPU_INFO, &query) && device.family != AMDGPU_FAMILY_SI;
}
