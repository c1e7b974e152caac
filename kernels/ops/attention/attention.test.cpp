#include "attention.h"

#include "interface.h"
#include "testing/graph_fixture.h"
#include "testing/unit_test.h"

static bool is_matched(int64_t head_size, int64_t cell_count, int64_t token_count, ggml_type key_type = GGML_TYPE_F16) {
  GraphFixture fixture;
  fixture.allocate({fixture.add_attention(head_size, cell_count, token_count, key_type)});
  return fixture.describe_plan() == "ATTENTION";
}

TEST(matches_an_f16_cache_with_a_supported_head_size) {
  for (const uint32_t head_size : VALUE_SIZES) CHECK(is_matched(head_size, 256, 1));
  CHECK(!is_matched(96, 256, 1) && !is_matched(512, 256, 1) && !is_matched(64, 256, 1, GGML_TYPE_Q8_0));
}

TEST(matches_several_tokens_only_in_a_short_context) {
  CHECK(is_matched(128, 768, 8) && is_matched(128, 8192, 1));
  CHECK(!is_matched(128, 768, 9) && !is_matched(128, 1024, 2));
}

TEST(splits_a_long_cache_into_results_that_fit_in_the_scores) {
  for (const int64_t cell_count : {1024, 4096, 65536}) {
    GraphFixture fixture;
    fixture.allocate({fixture.add_attention(256, cell_count, 1)});
    const FusedOp fused = fixture.plan().at(0);
    const auto constants = get_push_constants<AttentionPushConstants>(fused.dispatches.at(1));
    CHECK(constants.is_reduce_pass && constants.split_k_count == fused.dispatches[0].workgroup_counts[1]);
    CHECK(constants.head_count * constants.split_k_count * (256 + 2) <= ggml_nelements(fused.extra_outputs.at(0)));
    for (const Dispatch& dispatch : fused.dispatches) CHECK(list_attention_variants(fixture.device).contains(dispatch.variant));
  }
}

TEST(refuses_an_output_that_reuses_the_memory_of_the_queries) {
  GraphFixture fixture;
  ggml_tensor* output = fixture.add_attention(128, 256, 1);
  fixture.allocate({output});
  output->data = fixture.graph->nodes[0]->data;
  CHECK(!fixture.describe_plan().contains("ATTENTION"));
}
