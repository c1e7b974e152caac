#include "gpu_health.h"

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "amdgpu_fault_monitor.h"
#include "config.h"
#include "fault.h"
#include "gpu_properties.h"
#include "kernel_line_classifier.h"
#include "kernel_log.h"
#include "launcher_ipc.h"
#include "monitor_hooks.h"
#include "test_gpu.h"

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace {

// The kernel signals the fence of work that it killed, and only then counts and logs the recovery.
// So the check is delayed after work that lasted long enough to have timed out.
constexpr auto MIN_TIMEOUT_DURATION = 1s;
constexpr auto RECOVERY_REPORT_DELAY = 20ms;

struct FaultSources {
  KernelLog log{get_path(get_engine_config().kernel_log_file)};
  KernelLineClassifier classifier{query_launcher};
  std::vector<AmdgpuFaultMonitor> drivers;
};
std::mutex fault_sources_mutex;
// Never freed: the watchdog outlives main.
FaultSources* fault_sources = nullptr;

std::atomic<uint64_t> submission_count = 0, completed_call_count = 0;
std::atomic<int> active_call_count = 0;
std::atomic<bool> has_unsuccessful_poll = false, has_submitted_since_wait = false;
std::atomic<Clock::time_point> work_start_time;
std::atomic<bool> is_log_unreadable = false, needs_log_for_vm_faults = false;

std::optional<Fault> find_fault() {
  if (!fault_sources) return {};
  // The log comes first, because its message is more specific.
  if (auto fault = fault_sources->classifier.find_fault(fault_sources->log.read_new_lines())) return fault;
  for (const AmdgpuFaultMonitor& driver : fault_sources->drivers) {
    if (auto fault = driver.find_fault()) return fault;
  }
  return {};
}

// Called whenever one of the two conditions becomes true.
void warn_if_vm_faults_are_undetectable() {
  static std::atomic<bool> has_warned = false;
  if (is_tool_run && is_log_unreadable && needs_log_for_vm_faults && !has_warned.exchange(true)) {
    notify_launcher(protocol::KernelLogUnreadable{});
  }
}

// Where the kernel does not recover a hung GPU, a wait for it never returns. A `timeout_ms` of 0 means no limit.
[[noreturn]] void run_stall_watchdog(uint64_t timeout_ms) {
  uint64_t previous_count = 0;
  // Counts its own ticks, so that time spent stopped by SIGSTOP is not a stall.
  for (uint64_t seconds = 0;; std::this_thread::sleep_for(1s)) {
    const bool is_waiting = has_unsuccessful_poll.exchange(false) || active_call_count > 0;
    const uint64_t completed_count = completed_call_count;
    seconds = is_waiting && completed_count == previous_count ? seconds + 1 : 0;
    previous_count = completed_count;
    if (seconds > 0 && check_gpu_health() && timeout_ms != 0 && seconds * 1000 > timeout_ms) {
      raise_fault({"stall", "the GPU finished no work for " + std::to_string(seconds) + " s"});
    }
  }
}

VkResult call_driver(auto call) {
  if (get_raised_fault()) return VK_ERROR_DEVICE_LOST;
  active_call_count++;
  const VkResult result = call();
  active_call_count--;
  if (result == VK_SUCCESS) completed_call_count++;
  if (result == VK_NOT_READY || result == VK_TIMEOUT) has_unsuccessful_poll = true;
  if (result == VK_ERROR_DEVICE_LOST && check_gpu_health()) {
    raise_fault({"device-lost", "the driver reports that the GPU is lost"});
  }
  return result;
}

// `check_results` queries the monitor of `device` about the work that the wait covered.
VkResult wait_for_gpu(VkDevice device, auto call, auto check_results) {
  const VkResult result = call_driver(call);
  if (result != VK_SUCCESS) return result;
  const auto now = Clock::now();
  has_submitted_since_wait = false;
  ResultMonitor* monitor = find_result_monitor(device);
  const std::optional<std::string> failure = monitor ? check_results(*monitor) : std::nullopt;
  if (now - work_start_time.exchange(now) > MIN_TIMEOUT_DURATION || failure) std::this_thread::sleep_for(RECOVERY_REPORT_DELAY);
  // The kernel's report comes first, because it names the cause.
  if (check_gpu_health() && failure) raise_fault({"wrong-result", *failure});
  return get_raised_fault() ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
}

}  // namespace

void start_gpu_monitoring(VkPhysicalDevice device) {
  const auto node =
      query_properties<VkPhysicalDeviceDrmPropertiesEXT>(device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRM_PROPERTIES_EXT);
  const std::lock_guard lock(fault_sources_mutex);
  if (!fault_sources) fault_sources = new FaultSources;
  if (!node.hasRender) return;
  fault_sources->classifier.add_device(get_pci_address(device));
  const auto driver = AmdgpuFaultMonitor::find_for_render_node(node.renderMajor, node.renderMinor);
  if (!driver) return;
  fault_sources->drivers.push_back(*driver);
  const bool is_first_gpu = fault_sources->drivers.size() == 1;
  if (is_first_gpu) std::thread(run_stall_watchdog, get_engine_config().stall_timeout_ms).detach();

  if (is_simulated_gpu()) return;
  if (is_first_gpu) {
    fault_sources->log.fall_back_to_journal([] {
      is_log_unreadable = true;
      warn_if_vm_faults_are_undetectable();
    });
  }
  if (!driver->reports_vm_faults()) needs_log_for_vm_faults = true;
  warn_if_vm_faults_are_undetectable();
}

bool check_gpu_health() {
  if (get_raised_fault()) return false;
  // Held until the fault is raised: a log line is seen once, and no other thread may pass the check meanwhile.
  const std::lock_guard lock(fault_sources_mutex);
  if (auto fault = find_fault()) raise_fault(std::move(*fault));
  return !get_raised_fault();
}

VkResult monitored_queue_submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  submission_count++;
  if (!has_submitted_since_wait.exchange(true)) work_start_time = Clock::now();
  ResultMonitor* monitor = find_result_monitor(queue);
  return call_driver(
      [&] { return monitor ? monitor->submit(queue, {infos, count}, fence) : vkQueueSubmit(queue, count, infos, fence); });
}

VkResult monitored_get_fence_status(VkDevice device, VkFence fence) {
  return wait_for_gpu(
      device, [&] { return vkGetFenceStatus(device, fence); },
      [&](ResultMonitor& monitor) { return monitor.check_fences({&fence, 1}); });
}

VkResult monitored_wait_for_fences(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 wait_all, uint64_t timeout) {
  // A wait for any of several proves none of them. A later wait on the queue covers their work.
  const uint32_t signalled_count = wait_all || count == 1 ? count : 0;
  return wait_for_gpu(
      device, [&] { return vkWaitForFences(device, count, fences, wait_all, timeout); },
      [&](ResultMonitor& monitor) { return monitor.check_fences({fences, signalled_count}); });
}

VkResult monitored_wait_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
  VkSemaphoreWaitInfo signalled = *info;
  if ((info->flags & VK_SEMAPHORE_WAIT_ANY_BIT) && info->semaphoreCount > 1) signalled.semaphoreCount = 0;
  return wait_for_gpu(
      device, [&] { return vkWaitSemaphores(device, info, timeout); },
      [&](ResultMonitor& monitor) { return monitor.check_semaphores(signalled); });
}

void run_known_answer_tests() {
  for (ResultMonitor* monitor : get_result_monitors()) {
    const VkQueue queue = monitor->request_test();
    const auto fence_info = make_structure<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO);
    VkFence fence;
    if (!queue || vkCreateFence(monitor->device, &fence_info, nullptr, &fence) != VK_SUCCESS) continue;
    if (monitored_queue_submit(queue, 0, nullptr, fence) == VK_SUCCESS) {
      monitored_wait_for_fences(monitor->device, 1, &fence, VK_TRUE, UINT64_MAX);
    }
    vkDestroyFence(monitor->device, fence, nullptr);
  }
}

uint64_t get_submission_count() { return submission_count; }
