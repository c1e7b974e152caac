#include "kernel_line_classifier.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

namespace {

constexpr size_t MAX_CACHED_KEY_COUNT = 256, MAX_CACHED_KEY_SIZE = 4096;

// Removes what differs between repetitions of a message: the header of /dev/kmsg (`4,812,5093211,-;`),
// the prefix of a syslog file (`... kernel: `) and the timestamp of dmesg (`[ 5.093211]`).
std::string_view strip_log_prefix(std::string_view line) {
  constexpr std::string_view SYSLOG_TAG = " kernel: ";
  const size_t header_end = line.find(';');
  if (header_end != line.npos && line.find_first_of(" :") > header_end) return line.substr(header_end + 1);
  if (const size_t tag = line.find(SYSLOG_TAG); tag != line.npos) line.remove_prefix(tag + SYSLOG_TAG.size());
  const size_t timestamp_end = line.find_first_not_of(" .0123456789", 1);
  if (line.starts_with('[') && timestamp_end != line.npos && line[timestamp_end] == ']') line.remove_prefix(timestamp_end + 1);
  return line;
}

// The set of distinct messages, because one line can change the classification of another.
std::string make_cache_key(std::string_view lines) {
  std::set<std::string_view> messages;
  for (const auto line : std::views::split(lines, '\n')) messages.insert(strip_log_prefix(std::string_view(line)));
  std::string key;
  for (const std::string_view message : messages) key.append(message).push_back('\n');
  return key;
}

std::optional<Fault> parse_fault_event(const std::string& text) try {
  return std::get<Fault>(nlohmann::json::parse(text).get<protocol::Event>());
} catch (const std::exception&) {
  return {};
}

}  // namespace

void KernelLineClassifier::add_device(const std::string& pci_address) {
  pci_addresses.push_back(pci_address);
  harmless_keys.clear();
}

std::optional<Fault> KernelLineClassifier::find_fault(std::string_view lines) {
  if (lines.empty()) return {};
  std::string key = make_cache_key(lines);
  if (harmless_keys.contains(key)) return {};

  const auto reply = query(protocol::KernelLogLines{pci_addresses}, lines);
  if (!reply) return {};
  if (reply->find_first_not_of('\n') != reply->npos) return parse_fault_event(*reply);
  if (harmless_keys.size() == MAX_CACHED_KEY_COUNT) harmless_keys.clear();
  if (key.size() <= MAX_CACHED_KEY_SIZE) harmless_keys.insert(std::move(key));
  return {};
}
