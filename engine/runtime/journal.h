#pragma once

#include <functional>

// Starts following the kernel's messages in the systemd journal, and returns the non-blocking pipe
// that they arrive in. `on_unavailable` runs on another thread if this user cannot read them, or when
// journalctl exits. The kernel kills journalctl when this process ends in any way.
int follow_journal(std::function<void()> on_unavailable);
