#pragma once

#include <vulkan/vulkan.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "completion_markers.h"
#include "known_answer.h"
#include "pending_submissions.h"

// Detects, without the kernel's help, that one GPU has dropped a submission or computes wrong results.
// All methods are thread-safe.
class ResultMonitor {
 public:
  // Throws VulkanError.
  ResultMonitor(VkInstance instance, VkPhysicalDevice physical, VkDevice device, const VkDeviceCreateInfo& info,
                bool runs_known_answer_test);

  // Throws VulkanError.
  void add_command_buffers(VkCommandPool pool, std::span<const VkCommandBuffer> command_buffers);
  void remove_command_buffers(std::span<const VkCommandBuffer> command_buffers);
  void remove_command_pool(VkCommandPool pool);
  void add_dispatch(VkCommandBuffer commands, uint64_t group_count);
  void end_command_buffer(VkCommandBuffer commands);

  // vkQueueSubmit, followed by the known-answer test if one is due.
  VkResult submit(VkQueue queue, std::span<const VkSubmitInfo> batches, VkFence fence);

  // Call after a successful wait. Each describes the failure, if there is one or has ever been one.
  std::optional<std::string> check_fences(std::span<const VkFence> fences);
  std::optional<std::string> check_semaphores(const VkSemaphoreWaitInfo& wait);

  // If there is untested work, makes the test due and returns the queue whose next fence will run it.
  VkQueue request_test();

  const VkDevice device;

 private:
  // A command buffer's estimated GPU time: of the commands being recorded, and of the finished recording.
  struct Durations {
    std::chrono::nanoseconds recording{}, executable{};
  };

  bool is_test_due(std::span<const VkSubmitInfo> batches) const;
  void check_command_buffer(VkCommandBuffer commands, uint64_t serial);

  const std::string pci_address;
  const uint32_t compute_unit_count;
  // False on the simulated GPU, which still does the checks so that their CPU cost can be measured.
  const bool reports_failures;

  std::mutex mutex;
  CompletionMarkers markers;
  PendingSubmissions pending;
  uint64_t last_serial = 0;
  std::unordered_map<VkCommandBuffer, Durations> durations;
  std::optional<std::string> failure;

  std::optional<KnownAnswerTest> test;
  VkQueue compute_queue = VK_NULL_HANDLE;
  bool is_test_pending = false, is_test_requested = true;
  // The estimated GPU time submitted since the last test.
  std::chrono::nanoseconds untested_duration{};
  std::chrono::steady_clock::time_point last_submission_time;
};
