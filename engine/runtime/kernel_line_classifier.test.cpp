#include "kernel_line_classifier.h"

#include "testing/unit_test.h"

namespace {

struct Fixture {
  std::optional<std::string> reply = "";
  std::vector<protocol::Event> events;
  KernelLineClassifier classifier{[this](const protocol::Event& event, std::string_view) {
    events.push_back(event);
    return reply;
  }};
};

}  // namespace

TEST(a_harmless_message_is_sent_once_whatever_its_prefix) {
  Fixture fixture;
  for (const char* lines :
       {"4,812,5093211,-;hot\n", "4,813,6093211,-;hot\n", "Jan  1 00:00:01 host kernel: hot\n", "[ 5.09]hot\n", ""}) {
    CHECK(!fixture.classifier.find_fault(lines));
  }
  CHECK(fixture.events.size() == 1);
  CHECK(!fixture.classifier.find_fault("hot\nanother message\n"));
  CHECK(fixture.events.size() == 2);
}

TEST(a_new_device_is_sent_and_invalidates_the_cache) {
  Fixture fixture;
  fixture.classifier.find_fault("hot\n");
  fixture.classifier.add_device("0000:01:00.0");
  fixture.classifier.find_fault("hot\n");
  CHECK(fixture.events.size() == 2);
  CHECK(std::get<protocol::KernelLogLines>(fixture.events[1]).pci_addresses == std::vector<std::string>{"0000:01:00.0"});
}

TEST(a_fault_event_in_the_reply_is_returned) {
  Fixture fixture;
  fixture.reply = R"({"event":"fault","cause":"ring-timeout","detail":"ring gfx timeout"})"
                  "\n";
  CHECK(fixture.classifier.find_fault("ring gfx timeout\n") == Fault{"ring-timeout", "ring gfx timeout"});
}

TEST(a_failed_or_malformed_reply_is_not_cached) {
  for (const std::optional<std::string>& reply : {std::optional<std::string>(), {"{"}, {R"({"event":"cache_hit"})"}}) {
    Fixture fixture;
    fixture.reply = reply;
    CHECK(!fixture.classifier.find_fault("hot\n") && !fixture.classifier.find_fault("hot\n"));
    CHECK(fixture.events.size() == 2);
  }
}
