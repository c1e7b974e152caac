#include "result_monitor.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "gpu_properties.h"
#include "test_gpu.h"

namespace {

// A test takes about 7 microseconds by the emulator's estimate, which is under 0.5% of this. The interval
// counts work, not elapsed time, so that a run tests at the same points on a card and on the emulator.
constexpr std::chrono::microseconds TEST_INTERVAL(1400);
// The first work after such a pause is always tested: the GPU may have been powered down meanwhile.
constexpr std::chrono::seconds IDLE_THRESHOLD(1);
// Low estimates, from the emulator's profiles of a PS4: a dispatch with its barrier, and a workgroup on one compute unit.
constexpr std::chrono::nanoseconds DISPATCH_DURATION(6500), GROUP_DURATION(1000);

}  // namespace

ResultMonitor::ResultMonitor(VkInstance instance, VkPhysicalDevice physical, VkDevice device, const VkDeviceCreateInfo& info,
                             bool runs_known_answer_test)
    : device(device),
      pci_address(get_pci_address(physical)),
      compute_unit_count(get_compute_unit_count(physical)),
      reports_failures(!is_simulated_gpu()),
      markers(physical, device),
      pending([this](VkCommandBuffer commands, uint64_t serial) { check_command_buffer(commands, serial); }) {
  if (!runs_known_answer_test) return;
  // llama.cpp lists its compute queue first, and dispatches on no other.
  const VkDeviceQueueCreateInfo& queues = info.pQueueCreateInfos[0];
  const VkDeviceQueueInfo2 queue_info = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_INFO_2, nullptr, queues.flags, queues.queueFamilyIndex,
                                         0};
  vkGetDeviceQueue2(device, &queue_info, &compute_queue);
  test.emplace(instance, physical, device, queues.queueFamilyIndex, compute_unit_count);
}

void ResultMonitor::add_command_buffers(VkCommandPool pool, std::span<const VkCommandBuffer> command_buffers) {
  const std::lock_guard lock(mutex);
  for (const VkCommandBuffer commands : command_buffers) markers.add_command_buffer(pool, commands);
}

void ResultMonitor::remove_command_buffers(std::span<const VkCommandBuffer> command_buffers) {
  const std::lock_guard lock(mutex);
  for (const VkCommandBuffer commands : command_buffers) {
    markers.remove_command_buffer(commands);
    durations.erase(commands);
  }
}

void ResultMonitor::remove_command_pool(VkCommandPool pool) {
  std::unique_lock lock(mutex);
  const std::vector command_buffers = markers.get_command_buffers(pool);
  lock.unlock();
  remove_command_buffers(command_buffers);
}

void ResultMonitor::add_dispatch(VkCommandBuffer commands, uint64_t group_count) {
  const std::lock_guard lock(mutex);
  durations[commands].recording += DISPATCH_DURATION + GROUP_DURATION * int64_t(group_count / compute_unit_count);
}

void ResultMonitor::end_command_buffer(VkCommandBuffer commands) {
  const std::lock_guard lock(mutex);
  Durations& duration = durations[commands];
  duration.executable = std::exchange(duration.recording, {});
  markers.record_write(commands);
}

// llama.cpp ends its work with a submission of only a fence, and reads the results when that is signalled.
// Its other fences get a test only if that never comes, as under GGML_VK_SERIALIZE_SUBMISSIONS.
bool ResultMonitor::is_test_due(std::span<const VkSubmitInfo> batches) const {
  if (is_test_pending || untested_duration == untested_duration.zero()) return false;
  const bool is_only_fence = std::ranges::all_of(batches, [](const auto& batch) { return batch.commandBufferCount == 0; });
  return is_only_fence ? is_test_requested || untested_duration >= TEST_INTERVAL : untested_duration >= 16 * TEST_INTERVAL;
}

VkResult ResultMonitor::submit(VkQueue queue, std::span<const VkSubmitInfo> batches, VkFence fence) {
  // Held across the driver call, so that `pending` has the queue's order.
  const std::lock_guard lock(mutex);
  const uint64_t serial = ++last_serial;
  if (std::chrono::steady_clock::now() - last_submission_time >= IDLE_THRESHOLD) is_test_requested = true;
  for (const VkSubmitInfo& batch : batches) {
    for (const VkCommandBuffer commands : std::span(batch.pCommandBuffers, batch.commandBufferCount)) {
      markers.clear(commands, serial);
      untested_duration += durations[commands].executable;
    }
  }

  const bool includes_test = fence && queue == compute_queue && is_test_due(batches);
  const VkCommandBuffer test_commands = includes_test ? test->get_command_buffer() : VK_NULL_HANDLE;
  std::vector<VkSubmitInfo> batches_with_test;
  if (includes_test) {
    test->clear_result();
    batches_with_test.assign(batches.begin(), batches.end());
    batches_with_test.push_back({VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &test_commands, 0, nullptr});
    batches = batches_with_test;
  }

  const VkResult result = vkQueueSubmit(queue, batches.size(), batches.data(), fence);
  if (result != VK_SUCCESS) return result;
  last_submission_time = std::chrono::steady_clock::now();
  pending.add(queue, batches, fence, serial);
  if (includes_test) {
    is_test_pending = true;
    is_test_requested = false;
    untested_duration = {};
  }
  return VK_SUCCESS;
}

void ResultMonitor::check_command_buffer(VkCommandBuffer commands, uint64_t serial) {
  const bool is_test = test && commands == test->get_command_buffer();
  if (is_test) is_test_pending = false;
  const bool has_failed = is_test ? !test->is_result_correct() : markers.is_missing(commands, serial);
  if (!has_failed || !reports_failures || failure) return;
  failure = "the GPU at " + pci_address +
            (is_test ? " gave a wrong result in a known-answer test" : " signalled a submission that it did not execute");
}

std::optional<std::string> ResultMonitor::check_fences(std::span<const VkFence> fences) {
  const std::lock_guard lock(mutex);
  for (const VkFence fence : fences) pending.complete_fence(fence);
  return failure;
}

std::optional<std::string> ResultMonitor::check_semaphores(const VkSemaphoreWaitInfo& wait) {
  const std::lock_guard lock(mutex);
  for (uint32_t i = 0; i < wait.semaphoreCount; i++) pending.complete_semaphore(wait.pSemaphores[i], wait.pValues[i]);
  return failure;
}

VkQueue ResultMonitor::request_test() {
  const std::lock_guard lock(mutex);
  if (!test || untested_duration == untested_duration.zero()) return VK_NULL_HANDLE;
  is_test_requested = true;
  return compute_queue;
}
