#include "pending_submissions.h"

#include "testing/unit_test.h"

namespace {

// Distinct addresses, as mock Vulkan handles.
char objects[5];
const auto COMPUTE_QUEUE = reinterpret_cast<VkQueue>(objects), TRANSFER_QUEUE = reinterpret_cast<VkQueue>(objects + 1);
const auto FENCE = reinterpret_cast<VkFence>(objects + 2);
const auto SEMAPHORE = reinterpret_cast<VkSemaphore>(objects + 3);
const auto COMMANDS = reinterpret_cast<VkCommandBuffer>(objects + 4);

struct Fixture {
  // A value of 0 neither waits nor signals.
  void submit(VkQueue queue, VkFence fence, uint64_t wait_value = 0, uint64_t signal_value = 0) {
    const VkTimelineSemaphoreSubmitInfo timeline = {
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 1, &wait_value, 1, &signal_value};
    const VkSubmitInfo batch = {VK_STRUCTURE_TYPE_SUBMIT_INFO, &timeline, 1, &SEMAPHORE, nullptr, 1, &COMMANDS, 1, &SEMAPHORE};
    pending.add(queue, {&batch, 1}, fence, ++last_serial);
  }

  uint64_t last_serial = 0;
  std::vector<uint64_t> completed_serials;
  PendingSubmissions pending{[this](VkCommandBuffer, uint64_t serial) { completed_serials.push_back(serial); }};
};

}  // namespace

TEST(a_fence_completes_the_earlier_submissions_of_its_queue_once) {
  Fixture fixture;
  fixture.submit(COMPUTE_QUEUE, VK_NULL_HANDLE);
  fixture.submit(TRANSFER_QUEUE, VK_NULL_HANDLE);
  fixture.submit(COMPUTE_QUEUE, FENCE);
  fixture.submit(COMPUTE_QUEUE, VK_NULL_HANDLE);
  fixture.pending.complete_fence(FENCE);
  fixture.pending.complete_fence(FENCE);
  CHECK(fixture.completed_serials == std::vector<uint64_t>{1, 3});
}

TEST(a_semaphore_wait_completes_another_queue_up_to_its_value) {
  Fixture fixture;
  fixture.submit(TRANSFER_QUEUE, VK_NULL_HANDLE, 0, 1);
  fixture.submit(TRANSFER_QUEUE, VK_NULL_HANDLE, 0, 2);
  fixture.submit(COMPUTE_QUEUE, FENCE, 1);
  fixture.pending.complete_fence(FENCE);
  CHECK(fixture.completed_serials == std::vector<uint64_t>{3, 1});
  fixture.pending.complete_semaphore(SEMAPHORE, 2);
  CHECK(fixture.completed_serials == std::vector<uint64_t>{3, 1, 2});
}
