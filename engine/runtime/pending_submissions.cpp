#include "pending_submissions.h"

#include <algorithm>

namespace {

VkTimelineSemaphoreSubmitInfo get_timeline_values(const VkSubmitInfo& batch) {
  for (auto* next = static_cast<const VkBaseInStructure*>(batch.pNext); next; next = next->pNext) {
    if (next->sType == VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO) {
      return *reinterpret_cast<const VkTimelineSemaphoreSubmitInfo*>(next);
    }
  }
  return {};
}

}  // namespace

void PendingSubmissions::add(VkQueue queue, std::span<const VkSubmitInfo> batches, VkFence fence, uint64_t serial) {
  using enum Operation::Kind;
  const auto add_semaphores = [&](auto kind, const VkSemaphore* semaphores, const uint64_t* values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
      // llama.cpp gives a binary semaphore the value 0, which does not identify one signal operation.
      if (values[i] != 0) operations.push_back({kind, queue, semaphores[i], values[i]});
    }
  };
  for (const VkSubmitInfo& batch : batches) {
    const VkTimelineSemaphoreSubmitInfo timeline = get_timeline_values(batch);
    add_semaphores(WAIT_SEMAPHORE, batch.pWaitSemaphores, timeline.pWaitSemaphoreValues,
                   std::min(batch.waitSemaphoreCount, timeline.waitSemaphoreValueCount));
    for (const VkCommandBuffer commands : std::span(batch.pCommandBuffers, batch.commandBufferCount)) {
      operations.push_back({EXECUTE, queue, commands, serial});
    }
    add_semaphores(SIGNAL_SEMAPHORE, batch.pSignalSemaphores, timeline.pSignalSemaphoreValues,
                   std::min(batch.signalSemaphoreCount, timeline.signalSemaphoreValueCount));
  }
  if (fence) operations.push_back({SIGNAL_FENCE, queue, fence, 0});
}

void PendingSubmissions::complete_fence(VkFence fence) { complete_signal(Operation::Kind::SIGNAL_FENCE, fence, 0); }

void PendingSubmissions::complete_semaphore(VkSemaphore semaphore, uint64_t value) {
  complete_signal(Operation::Kind::SIGNAL_SEMAPHORE, semaphore, value);
}

void PendingSubmissions::complete_signal(Operation::Kind kind, const void* handle, uint64_t max_value) {
  const auto signal = std::find_if(operations.rbegin(), operations.rend(), [&](const Operation& operation) {
    return operation.kind == kind && operation.handle == handle && operation.value <= max_value;
  });
  if (signal == operations.rend()) return;

  const VkQueue queue = signal->queue;
  std::vector<Operation> waits;
  const auto remaining_end = std::remove_if(operations.begin(), signal.base(), [&](const Operation& operation) {
    if (operation.queue != queue) return false;
    if (operation.kind == Operation::Kind::WAIT_SEMAPHORE) waits.push_back(operation);
    if (operation.kind == Operation::Kind::EXECUTE) on_complete(static_cast<VkCommandBuffer>(operation.handle), operation.value);
    return true;
  });
  operations.erase(remaining_end, signal.base());
  // The transfer queue's uploads are only waited for through the compute queue.
  for (const Operation& wait : waits) complete_signal(Operation::Kind::SIGNAL_SEMAPHORE, wait.handle, wait.value);
}
