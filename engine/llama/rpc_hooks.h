#pragma once

// Call before this process starts to compute graphs for an RPC client.
void enable_rpc_worker_mode();
