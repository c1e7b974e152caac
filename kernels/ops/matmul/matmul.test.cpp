#include "matmul.h"

#include "repack/weight_types.h"
#include "testing/graph_fixture.h"
#include "testing/unit_test.h"

TEST(fuses_an_add_in_either_operand_order) {
  for (const bool is_swapped : {false, true}) {
    GraphFixture fixture;
    ggml_tensor *matmul = fixture.add_matmul(fixture.add_input(256), 128), *addend = fixture.add_input(128);
    fixture.allocate({ggml_add(fixture.context, is_swapped ? addend : matmul, is_swapped ? matmul : addend)});
    CHECK(fixture.describe_plan() == "MUL_MAT_BIAS");
    CHECK(fixture.plan()[0].dispatches[0].bindings[ADDENDS_BINDING].first == addend);
  }
}

TEST(fuses_nothing_onto_a_result_that_is_an_output) {
  GraphFixture fixture;
  ggml_tensor* matmul = fixture.add_matmul(fixture.add_input(256), 128);
  ggml_set_output(matmul);
  fixture.allocate({ggml_add(fixture.context, matmul, fixture.add_input(128))});
  CHECK(fixture.describe_plan() == "MUL_MAT");
}

TEST(fuses_an_add_unless_its_output_reuses_the_input_memory) {
  GraphFixture fixture;
  ggml_tensor *input = fixture.add_input(256), *addend = fixture.add_input(256);
  ggml_tensor* sum = ggml_add(fixture.context, fixture.add_matmul(input, 256), addend);
  fixture.allocate({sum});
  sum->data = addend->data;
  CHECK(fixture.describe_plan() == "MUL_MAT_BIAS");
  sum->data = input->data;
  CHECK(fixture.describe_plan() == "MUL_MAT");
}

TEST(fuses_swiglu_for_up_to_eight_tokens_of_one_weight_type) {
  const auto describe_glu = [](int64_t token_count, ggml_type up_type, ggml_glu_op op) {
    GraphFixture fixture;
    ggml_tensor *input = fixture.add_input(256, token_count), *gate = fixture.add_matmul(input, 128);
    fixture.allocate({ggml_glu_split(fixture.context, gate, fixture.add_matmul(input, 128, up_type), op)});
    return fixture.describe_plan();
  };
  CHECK(describe_glu(8, GGML_TYPE_Q4_K, GGML_GLU_OP_SWIGLU) == "MUL_MAT_SWIGLU");
  CHECK(describe_glu(9, GGML_TYPE_Q4_K, GGML_GLU_OP_SWIGLU) == "MUL_MAT MUL_MAT");
  CHECK(describe_glu(1, GGML_TYPE_Q6_K, GGML_GLU_OP_SWIGLU) == "MUL_MAT MUL_MAT");
  CHECK(describe_glu(1, GGML_TYPE_Q4_K, GGML_GLU_OP_GEGLU) == "MUL_MAT MUL_MAT");
}

TEST(splits_a_norm_and_every_consumer_applies_it) {
  GraphFixture fixture;
  ggml_tensor* normed = fixture.add_norm(fixture.add_matmul(fixture.add_input(256), 256));
  fixture.allocate({fixture.add_matmul(normed, 128), fixture.add_matmul(normed, 64)});
  CHECK(fixture.describe_plan() == "MUL_MAT_SPLIT_RMS_NORM MUL_MAT MUL_MAT");
  const std::vector<FusedOp> plan = fixture.plan();
  CHECK(plan[0].dependent_end == fixture.graph->n_nodes);
  for (const size_t index : {1, 2}) CHECK(get_push_constants<MatMulPushConstants>(plan[index].dispatches[0]).applies_norm);

  // llama.cpp's shader could not apply the scale.
  fixture.disabled.insert(fixture.graph->n_nodes - 1, Optimization::CUSTOM_KERNEL);
  CHECK(fixture.describe_plan() == "MUL_MAT MUL_MAT");
}

TEST(keeps_a_norm_that_another_operator_reads) {
  GraphFixture fixture;
  ggml_tensor* normed = fixture.add_norm(fixture.add_matmul(fixture.add_input(256), 256));
  fixture.allocate({fixture.add_matmul(normed, 128), ggml_scale(fixture.context, normed, 2)});
  CHECK(fixture.describe_plan() == "MUL_MAT MUL_MAT");
}

TEST(keeps_a_norm_whose_weights_are_its_input) {
  GraphFixture fixture;
  ggml_tensor* matmul = fixture.add_matmul(fixture.add_input(256), 256);
  fixture.allocate({fixture.add_matmul(ggml_mul(fixture.context, ggml_rms_norm(fixture.context, matmul, 1e-6f), matmul), 128)});
  CHECK(fixture.describe_plan() == "MUL_MAT MUL_MAT");
}

TEST(keeps_a_norm_after_a_permuted_result) {
  GraphFixture fixture;
  fixture.allocate({fixture.add_matmul(fixture.add_norm(fixture.add_attention(96, 256, 1)), 128)});
  CHECK(fixture.describe_plan() == "MUL_MAT_PERMUTE_CONT MUL_MAT");
}

TEST(selects_the_shader_by_type_token_count_and_device) {
  const auto get_pipeline_name = [](ggml_type type, int64_t token_count, auto edit_device) {
    GraphFixture fixture;
    edit_device(fixture.device);
    fixture.allocate({fixture.add_matmul(fixture.add_input(2048, token_count), 4096, type)});
    return fixture.plan().at(0).dispatches[0].variant.get_pipeline_name();
  };
  const auto keep = [](DeviceInfo&) {};
  CHECK(get_pipeline_name(GGML_TYPE_Q4_K, 3, keep) == "gcn_gemv_q4_K_x4");
  CHECK(get_pipeline_name(GGML_TYPE_Q4_K, 32, keep) == "gcn_gemv_q4_K_x8");
  CHECK(get_pipeline_name(GGML_TYPE_Q4_K, 512, keep) == "gcn_gemm_packed_i16_q4_K_x32");
  CHECK(get_pipeline_name(GGML_TYPE_Q8_0, 512, keep) == "gcn_gemm_f32_q8_0_x32");
  CHECK(get_pipeline_name(GGML_TYPE_Q4_K, 512, [](DeviceInfo& device) { device.has_mad_i24 = false; }) ==
        "gcn_gemm_f32_q4_K_x32");
  CHECK(get_pipeline_name(GGML_TYPE_Q8_0, 512, [](DeviceInfo& device) { device.arch = *find_arch("RADV VEGA10)"); }) ==
        "gcn_gemm_packed_f16_q8_0_x32");
}

TEST(every_selected_variant_is_precompiled_within_the_workgroup_limit_and_covers_the_result) {
  std::mt19937 generator(1);
  for (int trial = 0; trial < 300; trial++) {
    GraphFixture fixture;
    fixture.device.uses_llvm = generator() % 2;
    fixture.device.compute_unit_count = 2 + generator() % 63;
    // Pipelines are compiled ahead without the limit.
    const std::set<Variant> precompiled = list_matmul_variants(fixture.device);
    fixture.device.max_workgroup_size = 256 << generator() % 3;
    const ggml_type type = WEIGHT_TYPES[generator() % std::size(WEIGHT_TYPES)];
    const uint32_t row_length = std::max(get_block_size(type), MIN_STEP_SIZE) * (1 + generator() % 40);
    const uint32_t row_count = 64 + generator() % (generator() % 2 ? 200 : 9000),
                   token_count = 1 + generator() % (1 << generator() % 10);
    fixture.allocate({fixture.add_matmul(fixture.add_input(row_length, token_count), row_count, type)});
    const FusedOp fused = fixture.plan().at(0);
    const auto& [variant, workgroup_counts, bindings, push_constants] = fused.dispatches.at(0);
    CHECK(precompiled.contains(variant) && (!fused.conversion || precompiled.contains(fused.conversion->dispatch.variant)));
    CHECK(variant.workgroup_size <= fixture.device.max_workgroup_size);
    const uint32_t rows_per_workgroup = variant.shader->name == "gemv" ? fixture.device.arch.wave_size : variant.workgroup_size;
    CHECK(workgroup_counts[0] == ceil_div(row_count, rows_per_workgroup));
    CHECK(workgroup_counts[2] == ceil_div(token_count, variant.get_specialization<MatMulSpecialization>().tile_columns));
  }
}
