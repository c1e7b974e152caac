// Runs the shaders' own loaders and dequantization on the CPU, one lane at a time, against ggml's.
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <random>
#include <string>

#include "interleave.h"
#include "testing/glsl.h"
#include "testing/unit_test.h"
#include "weight_types.h"

#pragma GCC diagnostic ignored "-Wattributes"
#pragma GCC diagnostic ignored "-Wparentheses"

// The shaders' constants are initialized before main, so a process tests one type and one step size.
static uint read_constant(const char* variable, uint default_value) {
  return getenv(variable) ? atoi(getenv(variable)) : default_value;
}

namespace shader {

const uint TYPE = read_constant("TEST_TYPE", GGML_TYPE_F16), STEP_SIZE = read_constant("TEST_STEP_SIZE", 0);
const uint BLOCK_SIZE = get_block_size(ggml_type(TYPE)), BLOCK_BYTES = get_block_bytes(ggml_type(TYPE));
// One interleaved band, and rows in the plain layout after it. With 3 large blocks, every other row is misaligned.
const uint WAVE_SIZE = 64, row_count = 70, row_length = 768, interleaved_row_count = WAVE_SIZE;
const uint row_bytes = ggml_row_size(ggml_type(TYPE), row_length), matrix_bytes = 0, byte_ones = 0x01010101;

std::vector<uint> weights;
std::vector<uint16_t> weight_halves;
float lookup_table[16];
uvec2 gl_LocalInvocationID = 0, gl_WorkGroupID = 0;

// It is only applied to the row, of which the first lane has the band's first.
uint subgroupBroadcastFirst(uint row) { return row / WAVE_SIZE * WAVE_SIZE; }

#include "block_layout.glsl"

namespace gemv {
#include "step_loader.glsl"
}

namespace gemm {
#include "block_loader.glsl"
}

}  // namespace shader

using namespace shader;

// Fills the shader's buffers, and returns ggml's dequantization of the same weights.
static std::vector<float> upload_random_weights() {
  std::mt19937 generator(TYPE);
  std::vector<float> values(row_count * row_length);
  for (float& value : values) value = std::normal_distribution<float>(0.1f, 1 + (&value - values.data()) / 32 % 5)(generator);
  // The shaders may read one word past the end.
  std::vector<char> plain(row_count * row_bytes + 8), stored;
  ggml_quantize_chunk(ggml_type(TYPE), values.data(), plain.data(), 0, row_count, row_length, nullptr);
  ggml_get_type_traits(ggml_type(TYPE))->to_float(plain.data(), values.data(), values.size());
  interleave_band({ggml_type(TYPE), row_bytes, WAVE_SIZE}, plain.data(), (stored = plain).data());
  weights.resize(stored.size() / 4);
  weight_halves.resize(2 * weights.size());
  memcpy(weights.data(), stored.data(), 4 * weights.size());
  memcpy(weight_halves.data(), stored.data(), 4 * weights.size());
  return values;
}

static void check_weight(float quant, vec2 scale_offset, float expected) {
  CHECK(std::abs(quant * scale_offset.x + scale_offset.y - expected) < 1e-5f);
}

static void check_dequantization() {
  const std::vector<float> expected = upload_random_weights();
  for (gl_LocalInvocationID.x = 0; gl_LocalInvocationID.x < WAVE_SIZE; gl_LocalInvocationID.x++) gemv::init_lookup_table();
  const bool has_signed_quants = TYPE != F16 && TYPE != Q8_0 && !gemm::USES_LOOKUP_TABLE;
  for (uint row = 0; row < row_count; row++) {
    gl_LocalInvocationID.x = row % WAVE_SIZE;
    for (uint index = 0; index < row_length; index++) {
      const float weight = expected[row * row_length + index];
      const uint group = index % gemm::SUB_BLOCK_SIZE / 4, component = index % 4;

      if (index % STEP_SIZE == 0) gemv::load_step(is_interleaved(row), 0, row, index / STEP_SIZE);
      const uint block = index % STEP_SIZE / BLOCK_SIZE, step_sub_block = index % STEP_SIZE % BLOCK_SIZE / gemv::SUB_BLOCK_SIZE;
      check_weight(gemv::unpack_quants(block, step_sub_block, group)[component], gemv::get_scale_offset(block, step_sub_block),
                   weight);

      gemm::current_block = (is_interleaved(row) ? get_interleaved_block : get_plain_block)(0, row, index / BLOCK_SIZE);
      const uint sub_block = index % BLOCK_SIZE / gemm::SUB_BLOCK_SIZE;
      check_weight(gemm::unpack_quants(0, sub_block, group)[component], gemm::get_scale_offset(0, sub_block), weight);
      if (has_signed_quants)
        check_weight(gemm::unpack_signed_quants(0, sub_block, group)[component], gemm::get_signed_scale_offset(0, sub_block),
                     weight);
    }
  }
}

TEST(every_loader_gives_the_weights_that_ggml_does) {
  if (STEP_SIZE != 0) return check_dequantization();
  for (const ggml_type type : WEIGHT_TYPES) {
    const bool has_large_blocks = get_block_size(type) > MIN_STEP_SIZE;
    for (const uint step_size : {64, 128, 256}) {
      // The combinations that the GEMV has variants for.
      const bool is_used = type == GGML_TYPE_Q3_K ? step_size == 256
                           : step_size == 64      ? !has_large_blocks
                                                  : step_size == 128 && type != GGML_TYPE_F16;
      if (!is_used) continue;
      printf("%s in steps of %u\n", ggml_type_name(type), step_size);
      fflush(stdout);
      setenv("TEST_TYPE", std::to_string(type).c_str(), 1);
      setenv("TEST_STEP_SIZE", std::to_string(step_size).c_str(), 1);
      if (fork() == 0) _exit(execl(program_invocation_name, program_invocation_name, nullptr));
      int status = -1;
      CHECK(wait(&status) > 0 && status == 0);
    }
  }
}
