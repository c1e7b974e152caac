#include "repacked_weights.h"

#include <map>
#include <ranges>

#include "device.h"
#include "repack/interleave.h"
#include "repack/weight_types.h"

// The bytes that are converted at once. Each batch waits for the GPU.
constexpr size_t BATCH_BYTES = 2 << 20;

// Its first bands are interleaved and the rest of its memory is plain, even during its upload.
struct RepackedMatrix {
  BandShape band;
  size_t row_count;
  size_t interleaved_bytes = 0;
  // The bytes of the next band that have been uploaded so far.
  std::vector<char> partial_band{};

  size_t get_size() const { return row_count * band.row_bytes; }
  size_t get_batch_size() const { return std::max<size_t>(BATCH_BYTES / band.get_size(), 1) * band.get_size(); }
};

// By each matrix's offset in the buffer. They do not overlap.
struct vk_repacked_matrices : std::map<size_t, RepackedMatrix> {};

namespace {

vk_repacked_matrices* find_matrices(ggml_backend_buffer_t buffer) {
  // The buffers of a model that is only being measured have no context.
  return buffer && ggml_backend_buffer_is_vk(buffer) && buffer->context ? get_buffer_context(buffer).repacked_matrices.get()
                                                                        : nullptr;
}

RepackedMatrix* find_matrix(const ggml_tensor* tensor) {
  vk_repacked_matrices* matrices = find_matrices(get_buffer(tensor));
  if (!matrices) return nullptr;
  const auto found = matrices->find(get_buffer_offset(tensor));
  if (found == matrices->end()) return nullptr;
  RepackedMatrix& matrix = found->second;
  const bool is_same = matrix.band.type == tensor->type && matrix.row_count == size_t(tensor->ne[1]) && ggml_is_matrix(tensor) &&
                       ggml_is_contiguous(tensor) && matrix.get_size() == ggml_nbytes(tensor);
  return is_same ? &matrix : nullptr;
}

auto find_overlapping(vk_repacked_matrices& matrices, size_t offset, size_t size) {
  auto first = matrices.lower_bound(offset);
  if (first != matrices.begin() && std::prev(first)->first + std::prev(first)->second.get_size() > offset) first--;
  return std::ranges::subrange(first, matrices.lower_bound(offset + size));
}

// Waits for the commands that were recorded for the old layout. Incrementing the count invalidates their replay.
void retire_commands(vk_device& device) {
  const std::lock_guard lock(device->mutex);
  device->compute_queue->handle->submit({}, device->fence);
  VK_CHECK(device->device.waitForFences({device->fence}, true, UINT64_MAX), "a change of layout", device);
  device->device.resetFences({device->fence});
  device->buffer_destroy_count++;
}

// Null if `tensor` keeps ggml's layout.
RepackedMatrix* begin_upload(const ggml_tensor* tensor) {
  if (!is_model_weight(tensor) || tensor->view_src || !ggml_is_matrix(tensor) || !ggml_is_contiguous(tensor) ||
      !supports_weights(tensor)) {
    return nullptr;
  }
  auto& context = get_buffer_context(get_buffer(tensor));
  const std::optional<DeviceInfo> device = get_device_info(context.dev_buffer->device);
  if (!device || tensor->ne[1] < device->arch.wave_size || get_buffer_offset(tensor) % 4) return nullptr;
  restore_layout(tensor);
  retire_commands(context.dev_buffer->device);
  if (!context.repacked_matrices) context.repacked_matrices = std::make_shared<vk_repacked_matrices>();
  RepackedMatrix& matrix = (*context.repacked_matrices)[get_buffer_offset(tensor)];
  matrix = {{tensor->type, tensor->nb[1], device->arch.wave_size}, size_t(tensor->ne[1])};
  return &matrix;
}

// Applies `convert_band` to the whole bands of `bytes`, and leaves the rest. The GPU copies the result from the
// staging buffer, as in llama.cpp's own uploads, so the CPU need not map the whole model.
void write_converted(vk_buffer& buffer, size_t offset, const BandShape& band, auto convert_band, std::span<const char> bytes) {
  vk_device& device = buffer->device;
  const std::lock_guard lock(device->mutex);
  ggml_vk_ensure_sync_staging_buffer(device, bytes.size());
  char* staging = static_cast<char*>(device->sync_staging->ptr);
  size_t converted = 0;
  for (; converted + band.get_size() <= bytes.size(); converted += band.get_size())
    convert_band(band, &bytes[converted], staging + converted);
  std::ranges::copy(bytes.subspan(converted), staging + converted);
  ggml_vk_buffer_copy(buffer, offset, device->sync_staging, 0, bytes.size());
}

void continue_upload(vk_buffer& buffer, size_t offset, RepackedMatrix& matrix, std::span<const char> data) {
  std::vector<char>& pending = matrix.partial_band;
  for (const auto batch : data | std::views::chunk(matrix.get_batch_size())) {
    pending.insert(pending.end(), batch.begin(), batch.end());
    write_converted(buffer, offset + matrix.interleaved_bytes, matrix.band, interleave_band, pending);
    const size_t whole_band_bytes = pending.size() - pending.size() % matrix.band.get_size();
    matrix.interleaved_bytes += whole_band_bytes;
    pending.erase(pending.begin(), pending.begin() + whole_band_bytes);
  }
  if (matrix.interleaved_bytes + pending.size() == matrix.get_size()) pending = std::vector<char>();
}

}  // namespace

uint32_t get_interleaved_row_count(const ggml_tensor* tensor) {
  const RepackedMatrix* matrix = find_matrix(tensor);
  return matrix ? matrix->interleaved_bytes / matrix->band.row_bytes : 0;
}

bool overlaps_interleaved(const ggml_tensor* tensor) {
  vk_repacked_matrices* matrices = find_matrices(get_buffer(tensor));
  return matrices && !find_overlapping(*matrices, get_buffer_offset(tensor), ggml_nbytes(tensor)).empty();
}

void restore_layout(const ggml_tensor* tensor) {
  ggml_vk_custom_restore_layout(get_buffer(tensor), get_buffer_offset(tensor), ggml_nbytes(tensor));
}

// llama.cpp uploads a matrix either whole, or in ascending parts of one megabyte.
bool ggml_vk_custom_set_tensor(const ggml_tensor* tensor, const void* data, size_t offset, size_t size) {
  if (!ggml_backend_buffer_is_vk(get_buffer(tensor))) return false;
  RepackedMatrix* matrix = offset == 0 ? begin_upload(tensor) : nullptr;
  if (!matrix) matrix = find_matrix(tensor);
  if (!matrix || offset != matrix->interleaved_bytes + matrix->partial_band.size()) return false;
  continue_upload(get_buffer_context(get_buffer(tensor)).dev_buffer, get_buffer_offset(tensor), *matrix,
                  {static_cast<const char*>(data), size});
  return true;
}

void ggml_vk_custom_restore_layout(ggml_backend_buffer_t buffer, size_t offset, size_t size) {
  vk_repacked_matrices* matrices = find_matrices(buffer);
  if (!matrices) return;
  vk_buffer& device_buffer = get_buffer_context(buffer).dev_buffer;
  const auto overlapping = find_overlapping(*matrices, offset, size);
  for (const auto& [matrix_offset, matrix] : overlapping) {
    retire_commands(device_buffer->device);
    std::vector<char> batch;
    for (size_t restored = 0; restored < matrix.interleaved_bytes; restored += batch.size()) {
      batch.resize(std::min(matrix.get_batch_size(), matrix.interleaved_bytes - restored));
      ggml_vk_buffer_read(device_buffer, matrix_offset + restored, batch.data(), batch.size());
      write_converted(device_buffer, matrix_offset + restored, matrix.band, deinterleave_band, batch);
    }
  }
  matrices->erase(overlapping.begin(), overlapping.end());
}
