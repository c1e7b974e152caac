#include "completion_markers.h"

namespace {

constexpr size_t MARKERS_PER_BUFFER = 1024;
// One cache line each, because the CPU clears one marker while the GPU writes another.
constexpr size_t WORDS_PER_MARKER = 16;
constexpr uint32_t MARKER_VALUE = 0x6f6c6469;

}  // namespace

void CompletionMarkers::add_command_buffer(VkCommandPool pool, VkCommandBuffer commands) {
  if (free_indices.empty()) {
    buffers.emplace_back(physical, device, MARKERS_PER_BUFFER * WORDS_PER_MARKER, VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    for (size_t i = 1; i <= MARKERS_PER_BUFFER; i++) free_indices.push_back(buffers.size() * MARKERS_PER_BUFFER - i);
  }
  markers[commands] = {pool, free_indices.back(), 0};
  free_indices.pop_back();
}

void CompletionMarkers::remove_command_buffer(VkCommandBuffer commands) {
  if (const auto removed = markers.extract(commands)) free_indices.push_back(removed.mapped().index);
}

std::vector<VkCommandBuffer> CompletionMarkers::get_command_buffers(VkCommandPool pool) const {
  std::vector<VkCommandBuffer> command_buffers;
  for (const auto& [commands, marker] : markers) {
    if (marker.pool == pool) command_buffers.push_back(commands);
  }
  return command_buffers;
}

void CompletionMarkers::record_write(VkCommandBuffer commands) const {
  const auto found = markers.find(commands);
  if (found == markers.end()) return;
  const size_t index = found->second.index;
  const VkDeviceSize offset = index % MARKERS_PER_BUFFER * WORDS_PER_MARKER * sizeof(uint32_t);
  vkCmdUpdateBuffer(commands, buffers[index / MARKERS_PER_BUFFER].get_handle(), offset, sizeof MARKER_VALUE, &MARKER_VALUE);
}

void CompletionMarkers::clear(VkCommandBuffer commands, uint64_t serial) {
  const auto found = markers.find(commands);
  if (found == markers.end()) return;
  found->second.serial = serial;
  get_word(found->second) = 0;
}

bool CompletionMarkers::is_missing(VkCommandBuffer commands, uint64_t serial) const {
  const auto found = markers.find(commands);
  return found != markers.end() && found->second.serial == serial && get_word(found->second) != MARKER_VALUE;
}

volatile uint32_t& CompletionMarkers::get_word(const Marker& marker) const {
  return buffers[marker.index / MARKERS_PER_BUFFER].get_words()[marker.index % MARKERS_PER_BUFFER * WORDS_PER_MARKER];
}
