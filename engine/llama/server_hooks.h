#pragma once

// Sets the callbacks of patches/llama-server-hooks: error responses after a fault or a failed write,
// the default CORS policy, and shutdown.
void install_server_hooks();
