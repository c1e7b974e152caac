#pragma once

#include <vulkan/vulkan.h>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

// The submissions of one device that no wait has covered yet. It works out which of them must be
// complete once a fence or a timeline semaphore is signalled.
class PendingSubmissions {
 public:
  using CompletionHandler = std::function<void(VkCommandBuffer commands, uint64_t serial)>;

  explicit PendingSubmissions(CompletionHandler on_complete) : on_complete(std::move(on_complete)) {}

  // Records one successful vkQueueSubmit. `serial` increases with each call.
  void add(VkQueue queue, std::span<const VkSubmitInfo> batches, VkFence fence, uint64_t serial);

  // Each calls `on_complete` for every command buffer that the signal proves complete.
  void complete_fence(VkFence fence);
  void complete_semaphore(VkSemaphore semaphore, uint64_t value);

 private:
  // One element of a submission. A queue completes these in order.
  struct Operation {
    enum class Kind { WAIT_SEMAPHORE, EXECUTE, SIGNAL_SEMAPHORE, SIGNAL_FENCE } kind;
    VkQueue queue;
    // The semaphore, command buffer or fence.
    void* handle;
    // The semaphore's value, or the serial of the command buffer's submission.
    uint64_t value;
  };

  // Completes the last signal of `handle` with at most `max_value`, and all that it depends on.
  void complete_signal(Operation::Kind kind, const void* handle, uint64_t max_value);

  CompletionHandler on_complete;
  std::vector<Operation> operations;
};
