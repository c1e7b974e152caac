#include "known_answer.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>

#include "pipeline_hooks.h"
#include "vulkan_support.h"

namespace {

constexpr char KNOWN_ANSWER_NAME[] = "known_answer";
constexpr uint32_t KNOWN_ANSWER_SPIRV[] = {
#include "known_answer.inc"
};
// THREAD_COUNT and CHECKSUM_COUNT in known_answer.comp.
constexpr uint32_t CHECKSUM_THREAD_COUNT = 256, CHECKSUMS_PER_GROUP = 4;
using ChecksumTable = std::array<uint32_t, 2 * CHECKSUM_THREAD_COUNT>;

std::vector<uint32_t> compute_expected_checksums(const ChecksumTable& table, uint32_t group_count) {
  std::vector<uint32_t> checksums(group_count * CHECKSUMS_PER_GROUP);
  for (uint32_t group = 0; group < group_count; group++) {
    for (uint32_t thread = 0; thread < CHECKSUM_THREAD_COUNT; thread++) {
      const uint32_t* entry = &table[2 * (CHECKSUM_THREAD_COUNT - 1 - thread)];
      uint32_t dot_product = 0;
      for (uint32_t byte = 0; byte < 4; byte++) dot_product += (entry[0] >> 8 * byte & 0xff) * (2 * byte + 1 + group);
      checksums[group * CHECKSUMS_PER_GROUP + thread % CHECKSUMS_PER_GROUP] += (dot_product ^ entry[1]) * (2 * thread + 1);
    }
  }
  return checksums;
}

// In llama.cpp's format, so that checks/shader_code.py sees this pipeline's use of scratch memory too.
void print_pipeline_statistics(VkDevice device, VkPipeline pipeline) {
  const auto get_statistics = reinterpret_cast<PFN_vkGetPipelineExecutableStatisticsKHR>(
      vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR"));
  if (!get_statistics) return;
  const VkPipelineExecutableInfoKHR executable = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, pipeline, 0};
  uint32_t count = 0;
  require_success(get_statistics(device, &executable, &count, nullptr));
  std::vector statistics(count,
                         make_structure<VkPipelineExecutableStatisticKHR>(VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR));
  require_success(get_statistics(device, &executable, &count, statistics.data()));
  fprintf(stderr, "ggml_vulkan: pipeline stats for %s:\n", KNOWN_ANSWER_NAME);
  for (const auto& statistic : statistics) {
    if (statistic.format != VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR) continue;
    fprintf(stderr, "ggml_vulkan:   %s: %" PRIu64 "\n", statistic.name, statistic.value.u64);
  }
}

}  // namespace

// The table is in VRAM, so the test also fails if VRAM loses its contents.
KnownAnswerTest::KnownAnswerTest(VkPhysicalDevice physical, VkDevice device, uint32_t group_count)
    : device(device),
      table(physical, device, std::tuple_size_v<ChecksumTable>, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT),
      checksums(physical, device, group_count * CHECKSUMS_PER_GROUP, VK_MEMORY_PROPERTY_HOST_CACHED_BIT) {}

// It delegates so that the destructor runs if the body throws.
KnownAnswerTest::KnownAnswerTest(VkInstance instance, VkPhysicalDevice physical, VkDevice device, uint32_t queue_family,
                                 uint32_t group_count)
    : KnownAnswerTest(physical, device, group_count) {
  ChecksumTable values;
  std::ranges::generate(values, std::mt19937());
  std::ranges::copy(values, table.get_words().begin());
  expected_checksums = compute_expected_checksums(values, group_count);
  create_descriptor_set();
  create_pipeline(instance);
  record_commands(instance, queue_family);
}

KnownAnswerTest::~KnownAnswerTest() {
  vkDestroyCommandPool(device, command_pool, nullptr);
  vkDestroyPipeline(device, pipeline, nullptr);
  vkDestroyPipelineLayout(device, pipeline_layout, nullptr);
  vkDestroyShaderModule(device, shader, nullptr);
  vkDestroyDescriptorPool(device, descriptor_pool, nullptr);
  vkDestroyDescriptorSetLayout(device, set_layout, nullptr);
}

void KnownAnswerTest::clear_result() { std::ranges::fill(checksums.get_words(), 0); }

bool KnownAnswerTest::is_result_correct() const { return std::ranges::equal(checksums.get_words(), expected_checksums); }

void KnownAnswerTest::create_descriptor_set() {
  constexpr VkDescriptorType TYPE = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  constexpr uint32_t BINDING_COUNT = 2;
  const VkDescriptorSetLayoutBinding bindings[BINDING_COUNT] = {{0, TYPE, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr},
                                                                {1, TYPE, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr}};
  const VkDescriptorSetLayoutCreateInfo layout_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0,
                                                       BINDING_COUNT, bindings};
  require_success(vkCreateDescriptorSetLayout(device, &layout_info, nullptr, &set_layout));

  const VkDescriptorPoolSize pool_size = {TYPE, BINDING_COUNT};
  const VkDescriptorPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &pool_size};
  require_success(vkCreateDescriptorPool(device, &pool_info, nullptr, &descriptor_pool));
  const VkDescriptorSetAllocateInfo set_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, descriptor_pool, 1,
                                                &set_layout};
  require_success(vkAllocateDescriptorSets(device, &set_info, &descriptor_set));

  const VkDescriptorBufferInfo buffers[BINDING_COUNT] = {{table.get_handle(), 0, VK_WHOLE_SIZE},
                                                         {checksums.get_handle(), 0, VK_WHOLE_SIZE}};
  for (uint32_t binding = 0; binding < BINDING_COUNT; binding++) {
    auto update = make_structure<VkWriteDescriptorSet>(VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET);
    update.dstSet = descriptor_set;
    update.dstBinding = binding;
    update.descriptorCount = 1;
    update.descriptorType = TYPE;
    update.pBufferInfo = &buffers[binding];
    vkUpdateDescriptorSets(device, 1, &update, 0, nullptr);
  }
}

// Through the pipeline hooks, so that the shader packs hold it.
void KnownAnswerTest::create_pipeline(VkInstance instance) {
  const VkShaderModuleCreateInfo shader_info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                                sizeof KNOWN_ANSWER_SPIRV, KNOWN_ANSWER_SPIRV};
  require_success(create_shader_module(device, &shader_info, nullptr, &shader));
  const VkPipelineLayoutCreateInfo layout_info = {
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 0, nullptr};
  require_success(vkCreatePipelineLayout(device, &layout_info, nullptr, &pipeline_layout));

  const char* statistics_filter = getenv("GGML_VK_PIPELINE_STATS");
  const bool prints_statistics =
      statistics_filter && *statistics_filter && std::string_view(KNOWN_ANSWER_NAME).contains(statistics_filter);
  auto info = make_structure<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  info.flags = prints_statistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0;
  info.stage = {
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, VK_SHADER_STAGE_COMPUTE_BIT, shader, "main", nullptr};
  info.layout = pipeline_layout;
  require_success(create_pipelines(device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
  if (prints_statistics) print_pipeline_statistics(device, pipeline);

  // Null unless llama.cpp has enabled debug labels.
  if (const auto set_name = load_function<PFN_vkSetDebugUtilsObjectNameEXT>(instance, "vkSetDebugUtilsObjectNameEXT")) {
    const VkDebugUtilsObjectNameInfoEXT name = {VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, nullptr,
                                                VK_OBJECT_TYPE_PIPELINE, reinterpret_cast<uint64_t>(pipeline), KNOWN_ANSWER_NAME};
    set_name(device, &name);
  }
}

void KnownAnswerTest::record_commands(VkInstance instance, uint32_t queue_family) {
  const VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, queue_family};
  require_success(vkCreateCommandPool(device, &pool_info, nullptr, &command_pool));
  const VkCommandBufferAllocateInfo commands_info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, command_pool,
                                                     VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  require_success(vkAllocateCommandBuffers(device, &commands_info, &commands));

  const auto begin_info = make_structure<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  require_success(vkBeginCommandBuffer(commands, &begin_info));
  // The emulator attributes a dispatch to its pipeline only through these two looked-up functions.
  load_function<PFN_vkCmdBindPipeline>(instance, "vkCmdBindPipeline")(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_layout, 0, 1, &descriptor_set, 0, nullptr);
  load_function<PFN_vkCmdDispatch>(instance, "vkCmdDispatch")(commands, expected_checksums.size() / CHECKSUMS_PER_GROUP, 1, 1);
  require_success(vkEndCommandBuffer(commands));
}
