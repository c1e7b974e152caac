#pragma once

// llama.cpp's handlers of SIGINT and SIGTERM take locks, and deadlock if the interrupted thread
// holds one. After this call they run on a separate thread.
void defer_signal_handlers();

// Whether such a handler has been called.
bool is_shutdown_requested();
