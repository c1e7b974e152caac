#include "finite.h"

#include "testing/unit_test.h"

TEST(every_element_is_summed_once_at_any_alignment_and_length) {
  const std::vector<float> ones(200, 1);
  for (size_t offset = 0; offset < 4; offset++) {
    for (size_t count = 0; count < 196; count++) CHECK(sum_floats({ones.data() + offset, count}) == count);
  }
}

TEST(nan_or_positive_infinity_is_detected_at_any_index) {
  for (const float value : {NAN, INFINITY}) {
    for (size_t index = 1; index < 150; index++) {
      std::vector<float> logits(150, 1);
      logits[index] = value;
      CHECK(!are_logits_valid(std::span(logits).subspan(1)));
    }
  }
}

TEST(negative_infinity_is_valid_only_beside_a_finite_logit) {
  CHECK(are_logits_valid(std::vector{-INFINITY, 2.0f}));
  CHECK(!are_logits_valid(std::vector{-INFINITY, -INFINITY}));
  CHECK(!are_logits_valid(std::vector{-INFINITY, 2.0f, NAN}));
  CHECK(!are_logits_valid(std::vector{-INFINITY, 2.0f, INFINITY}));
}
