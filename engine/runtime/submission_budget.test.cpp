#include "submission_budget.h"

#include "testing/unit_test.h"

TEST(the_budget_is_that_of_the_smallest_amd_gpu) {
  update_multiplication_budget(0);
  CHECK(get_multiplication_budget() == 0);
  for (const uint32_t compute_unit_count : {36, 18, 0, 56}) update_multiplication_budget(compute_unit_count);
  CHECK(get_multiplication_budget() == 36'000'000'000);
}

TEST(a_ubatch_within_the_budget_keeps_its_size) {
  CHECK(fit_ubatch_size(5000, 10, 500) == 500);
  CHECK(fit_ubatch_size(5000, 0, 500) == 500);
}

TEST(a_larger_ubatch_shrinks_to_a_power_of_two) { CHECK(fit_ubatch_size(4990, 10, 500) == 256); }

TEST(the_minimum_size_never_exceeds_the_requested_size) {
  CHECK(fit_ubatch_size(1, 10, 512) == MIN_UBATCH_SIZE);
  CHECK(fit_ubatch_size(1, 10, 4) == 4);
}
