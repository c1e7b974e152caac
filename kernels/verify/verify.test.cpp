#include <filesystem>
#include <fstream>

#include "record.h"
#include "sample.h"
#include "signature.h"
#include "testing/graph_fixture.h"
#include "testing/unit_test.h"

// Of a MUL_MAT and its ADD.
static uint64_t compute_signature(int64_t row_count, int64_t token_count, bool adds_in_place = false) {
  GraphFixture fixture;
  ggml_tensor* addend = fixture.add_input(row_count, token_count);
  ggml_tensor* sum = ggml_add(fixture.context, fixture.add_matmul(fixture.add_input(256, token_count), row_count), addend);
  fixture.allocate({sum});
  if (adds_in_place) sum->data = addend->data;
  const DispatchGroup group = {{0, 2}, {{{0, 2}, 2, Optimization::FUSION, "MUL_MAT_BIAS", 0b10}}};
  CHECK(find_outputs(fixture.graph, group.nodes) == std::vector<const ggml_tensor*>{sum});
  CHECK(get_total_size(find_overwritten_inputs(fixture.graph, group.nodes)) == (adds_in_place ? ggml_nbytes(addend) : 0));
  return SignatureCalculator(fixture.graph, 0).compute_signature(group);
}

TEST(a_signature_groups_token_counts_but_not_model_shapes_or_aliasing) {
  CHECK(compute_signature(768, 100) == compute_signature(768, 127));
  const std::set<uint64_t> signatures = {
      compute_signature(768, 100), compute_signature(768, 128), compute_signature(768, 129),      compute_signature(800, 100),
      compute_signature(768, 7),   compute_signature(768, 8),   compute_signature(768, 100, true)};
  CHECK(signatures.size() == 7);
}

TEST(a_sample_is_ascending_and_includes_both_ends) {
  std::mt19937 generator(1);
  for (int trial = 0; trial < 1000; trial++) {
    const int64_t count = 1 + generator() % (1 << generator() % 20), max_count = 2 + generator() % 300;
    const std::vector<int64_t> indices = sample_indices(count, max_count);
    CHECK(std::ssize(indices) == std::min(count, max_count) && indices.front() == 0 && indices.back() == count - 1);
    CHECK(std::ranges::adjacent_find(indices, std::greater_equal()) == indices.end());
  }
}

TEST(one_wrong_or_unwritten_row_is_a_mismatch_and_zeros_are_inconclusive) {
  GraphFixture fixture;
  const ggml_tensor* output = fixture.add_input(2, 2);
  const auto compare = [&](std::array<float, 4> actual, std::array<float, 4> expected) {
    using Bytes = std::array<char, 4 * sizeof(float)>;
    return compare_rows(output, std::bit_cast<Bytes>(actual), std::bit_cast<Bytes>(expected));
  };
  const Comparison rounded = compare({10, 10, 1, 1.001}, {10, 10, 1, 1});
  CHECK(!rounded.is_mismatch() && rounded.is_conclusive);
  CHECK(compare({10, 10, 1, 1.05}, {10, 10, 1, 1}).is_mismatch());
  CHECK(compare({10, 10, 1, NAN}, {10, 10, 1, 1}).is_mismatch());
  CHECK(compare({0, 0, 0, NAN}, {}).is_mismatch());
  CHECK(!compare({}, {}).is_mismatch() && !compare({}, {}).is_conclusive);
}

TEST(a_record_keeps_failures_and_ignores_a_truncated_line) {
  const std::string path = "verification-record";
  std::filesystem::remove(path);
  VerificationRecord first(path), concurrent(path);
  first.add_pass(1);
  first.add_failure(2, "a description");
  concurrent.add_pass(2);
  std::ofstream(path, std::ios::app) << "passed 0003";
  VerificationRecord later(path);
  CHECK(later.find_verdict(1) == Verdict::PASSED && later.find_verdict(2) == Verdict::FAILED && !later.find_verdict(3));
}
