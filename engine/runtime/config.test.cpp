#include "config.h"

#include "device_selection.h"
#include "testing/unit_test.h"

static bool is_rejected(std::string_view text) try {
  parse_engine_config(text);
  return false;
} catch (const std::exception&) {
  return true;
}

TEST(without_the_variable_every_field_has_its_default) {
  unsetenv(protocol::CONFIG_VARIABLE);
  CHECK(get_engine_config() == protocol::EngineConfig{});
  CHECK(get_engine_config().stall_timeout_ms == 120'000);
}

TEST(a_partial_config_changes_only_its_fields) {
  protocol::EngineConfig expected;
  expected.kernels = protocol::Kernels::UPSTREAM;
  expected.context_params.cache_type_k = "q8_0";
  CHECK(parse_engine_config(R"({"kernels":"upstream","launcher":null,"context_params":{"cache_type_k":"q8_0"}})") == expected);
}

TEST(a_malformed_config_is_rejected) {
  for (const char* text : {"{", "[]", "3", R"({"kernels":"all"})", R"({"stall_timeout_ms":"1"})"}) CHECK(is_rejected(text));
}

TEST(a_path_need_not_be_utf8) { CHECK(parse_engine_config(R"({"launcher":[47,255]})").launcher->value == "/\xff"); }

TEST(an_empty_path_counts_as_unset) {
  CHECK(!get_path(parse_engine_config(R"({"kernel_log_file":""})").kernel_log_file));
  CHECK(get_path(parse_engine_config(R"({"kernel_log_file":"log"})").kernel_log_file) == std::string_view("log"));
}

TEST(a_gpu_family_does_not_match_a_longer_one) {
  const auto families = parse_engine_config(R"({"gpu_families":["POLARIS1","KAVERI"]})").gpu_families;
  CHECK(match_gpu_family("AMD Jaguar (RADV KAVERI (LLVM 20.1.8))", families) == "KAVERI");
  CHECK(match_gpu_family("AMD Jaguar (RADV KAVERI)", families) == "KAVERI");
  CHECK(match_gpu_family("AMD Radeon RX 580 (RADV POLARIS10)", families).empty());
}
