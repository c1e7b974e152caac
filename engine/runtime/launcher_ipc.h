#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol.h"

// The engine detects failures. The launcher holds their causes, their remediations and this boot's state.

// Null when no launcher started this program.
const char* get_launcher_path();

// Appends `event` to `events_file`, if there is one.
void record_event(const protocol::Event& event);

// Runs `ironctl internal event JSON` with `input` on its stdin, waits, and returns whether it succeeded.
bool notify_launcher(const protocol::Event& event, std::string_view input = {});

// The same without allocating, for a signal handler.
bool notify_launcher(const protocol::FixedJson& event, std::string_view input);

// As notify_launcher, but returns the launcher's stdout. No value if it failed.
std::optional<std::string> query_launcher(const protocol::Event& event, std::string_view input);
