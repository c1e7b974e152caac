// Selects the shader, the variant and the workgroup counts of a matmul.
#include <bit>

#include "matmul.h"
#include "repack/weight_types.h"

namespace {

constexpr uint32_t GEMM_TILE_COLUMNS = 32;
constexpr uint32_t MAX_WAVES_PER_WORKGROUP = 16;
// What a compute unit needs to hide memory latency.
constexpr uint32_t TARGET_WAVES_PER_CU = 12;

std::string describe_variant(const Variant& variant) {
  const auto specialization = variant.get_specialization<MatMulSpecialization>();
  return std::string(ggml_type_name(specialization.type)) + "_x" + std::to_string(specialization.tile_columns);
}

constexpr Shader GEMV = {"gemv", describe_variant}, GEMM_F32 = {"gemm_f32", describe_variant},
                 GEMM_PACKED_I16 = {"gemm_packed_i16", describe_variant}, GEMM_PACKED_F16 = {"gemm_packed_f16", describe_variant},
                 QUANTIZE_ACTIVATIONS = {"quantize_activations", describe_variant};

// The fastest for a prompt. F16 matrices that are not interleaved are a KV cache, which keeps F32 activations.
const Shader& select_gemm_shader(ggml_type type, bool is_interleaved, const DeviceInfo& device) {
  // Their quants would overflow the 16 bits that each column's sum has.
  constexpr ggml_type WIDE_TYPES[] = {GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_IQ4_NL, GGML_TYPE_IQ4_XS};
  if (!std::ranges::contains(WIDE_TYPES, type)) return device.has_mad_i24 ? GEMM_PACKED_I16 : GEMM_F32;
  return device.arch.has_packed_f16 && (is_interleaved || type != GGML_TYPE_F16) ? GEMM_PACKED_F16 : GEMM_F32;
}

// The variant that packs the activations for `shader`, if it needs one.
std::optional<Variant> make_conversion_variant(const Shader& shader, const DeviceInfo& device) {
  if (&shader != &GEMM_PACKED_I16 && &shader != &GEMM_PACKED_F16) return std::nullopt;
  const ggml_type output_type = &shader == &GEMM_PACKED_F16 ? GGML_TYPE_F16 : GGML_TYPE_I16;
  return Variant(QUANTIZE_ACTIVATIONS, device.arch.wave_size, MatMulSpecialization{output_type, GEMM_TILE_COLUMNS, 0, 0, 0});
}

Variant make_gemm_variant(ggml_type type, const Shader& shader, const DeviceInfo& device) {
  return {shader, device.arch.simd_count * device.arch.wave_size,
          MatMulSpecialization{type, GEMM_TILE_COLUMNS, get_block_size(type), get_block_bytes(type), 0}};
}

// The number of weights that a lane of the GEMV loads at once.
uint32_t get_step_size(ggml_type type, uint32_t column_count, uint32_t row_length, const DeviceInfo& device) {
  const uint32_t block_size = get_block_size(type);
  // The halves of a Q3_K block share too many fields to be worth loading separately.
  if (type == GGML_TYPE_Q3_K) return block_size;
  if (block_size > MIN_STEP_SIZE) return block_size / 2;
  // With twice as many Q8_0 words, LLVM serializes the loads, and ACO does not.
  const bool can_double = type != GGML_TYPE_F16 && (type != GGML_TYPE_Q8_0 || !device.uses_llvm);
  return (can_double && column_count == 1 && row_length % (2 * MIN_STEP_SIZE) == 0 ? 2 : 1) * MIN_STEP_SIZE;
}

// Options that gain little are left out, since each variant adds to the build and to the bundle.
Variant make_gemv_variant(ggml_type type, uint32_t column_count, uint32_t row_length, uint32_t wave_count,
                          const DeviceInfo& device) {
  const uint32_t simd_count = device.arch.simd_count;
  const uint32_t max_wave_count = column_count == 1       ? MAX_WAVES_PER_WORKGROUP
                                  : type == GGML_TYPE_F16 ? 2 * simd_count
                                                          : simd_count;
  const MatMulSpecialization specialization = {type, std::min(std::bit_ceil(column_count), MAX_GEMV_COLUMNS),
                                               get_block_size(type), get_block_bytes(type),
                                               get_step_size(type, column_count, row_length, device)};
  return {GEMV, std::min(std::min(wave_count, max_wave_count) * device.arch.wave_size, device.max_workgroup_size),
          specialization};
}

// The GEMV splits K between its waves, so it is faster where the GEMM would have too few waves or half-empty tiles.
bool prefers_gemm(const MatMul& matmul, const Shader& shader, uint32_t waves_per_tile, const DeviceInfo& device) {
  const uint32_t column_count = matmul.push_constants.column_count, tile_count = ceil_div(column_count, GEMM_TILE_COLUMNS);
  const bool is_packed = make_conversion_variant(shader, device).has_value();
  if (column_count <= GEMM_TILE_COLUMNS || (is_packed && !matmul.may_quantize_input)) return false;
  const bool has_enough_waves =
      waves_per_tile * tile_count >= device.arch.simd_count * device.compute_unit_count * (is_packed ? 1 : 2);
  const bool fills_tiles = 4 * ceil_div(column_count, MAX_GEMV_COLUMNS) * MAX_GEMV_COLUMNS > 3 * tile_count * GEMM_TILE_COLUMNS;
  return device.force_custom_kernels || (has_enough_waves && fills_tiles);
}

}  // namespace

std::optional<MatMulKernel> select_matmul_kernel(const MatMul& matmul, const DeviceInfo& device) {
  const MatMulPushConstants& constants = matmul.push_constants;
  const ggml_type type = matmul.weights->type;
  const uint32_t band_count = ceil_div(constants.row_count, device.arch.wave_size), matrix_count = matmul.weights->ne[2];
  const bool is_interleaved = constants.interleaved_row_count > 0;

  const Shader& gemm_shader = select_gemm_shader(type, is_interleaved, device);
  if (prefers_gemm(matmul, gemm_shader, band_count * matrix_count * matmul.broadcast_count, device)) {
    const uint32_t tile_count = matmul.broadcast_count * ceil_div(constants.column_count, GEMM_TILE_COLUMNS);
    return MatMulKernel{make_gemm_variant(type, gemm_shader, device),
                        {ceil_div(band_count, device.arch.simd_count), matrix_count, tile_count}};
  }

  const uint32_t tile_count = matmul.broadcast_count * ceil_div(constants.column_count, MAX_GEMV_COLUMNS);
  const uint32_t workgroup_count = band_count * matrix_count * tile_count;
  // A workgroup covers one band, so a short matrix leaves most of a large GPU idle. An interleaved matrix is taken
  // regardless: llama.cpp's shaders cannot read it, and it runs beside other matmuls with no barrier for its norm.
  if (!is_interleaved && 2 * workgroup_count < device.compute_unit_count && !device.force_custom_kernels) return std::nullopt;
  const uint32_t step_size = get_step_size(type, constants.column_count, constants.row_length, device);
  const uint32_t step_count = constants.row_length / step_size * (matmul.gate ? 2 : 1);
  uint32_t wave_count = device.arch.simd_count;
  while (workgroup_count * wave_count < TARGET_WAVES_PER_CU * device.compute_unit_count && step_count >= 2 * wave_count)
    wave_count *= 2;
  return MatMulKernel{make_gemv_variant(type, constants.column_count, constants.row_length, wave_count, device),
                      {band_count, matrix_count, tile_count}};
}

std::optional<Conversion> plan_activation_conversion(const MatMul& matmul, const MatMulKernel& kernel, const DeviceInfo& device) {
  const std::optional<Variant> variant = make_conversion_variant(*kernel.variant.shader, device);
  if (!variant) return std::nullopt;
  // One thread writes one block of one pair of columns: see packed_activations.glsl.
  constexpr uint32_t BYTES_PER_THREAD = ACTIVATION_BLOCK_SIZE * sizeof(int32_t) + 4 * sizeof(float);
  const uint32_t thread_count = matmul.push_constants.row_length / ACTIVATION_BLOCK_SIZE * (GEMM_TILE_COLUMNS / 2);
  const auto& [row_workgroup_count, matrix_count, tile_count] = kernel.workgroup_counts;
  const Dispatch dispatch(*variant, {ceil_div(thread_count, variant->workgroup_size), matrix_count, tile_count},
                          {matmul.input, matmul.input, Binding::get_conversion_buffer()}, matmul.push_constants);
  return Conversion{dispatch, size_t(thread_count) * matrix_count * tile_count * BYTES_PER_THREAD,
                    matmul.input->ne[2] == 1 ? matmul.input : nullptr};
}

std::set<Variant> list_matmul_variants(const DeviceInfo& device) {
  std::set<Variant> variants;
  for (const ggml_type type : WEIGHT_TYPES) {
    for (const bool is_interleaved : {false, true}) {
      const Shader& shader = select_gemm_shader(type, is_interleaved, device);
      variants.insert(make_gemm_variant(type, shader, device));
      if (const std::optional<Variant> conversion = make_conversion_variant(shader, device)) variants.insert(*conversion);
    }
    for (uint32_t column_count = 1; column_count <= MAX_GEMV_COLUMNS; column_count++) {
      for (const uint32_t row_length : {MIN_STEP_SIZE, 2 * MIN_STEP_SIZE}) {
        for (uint32_t wave_count = device.arch.simd_count; wave_count <= MAX_WAVES_PER_WORKGROUP; wave_count *= 2) {
          variants.insert(make_gemv_variant(type, column_count, row_length, wave_count, device));
        }
      }
    }
  }
  return variants;
}
