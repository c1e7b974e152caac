// Hooks on llama.cpp's RPC back end, for both the client and its workers.
#include "rpc_hooks.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "ggml-backend.h"
#include "ggml-impl.h"
#include "ggml-rpc.h"
#include "operation_splitter.h"

namespace {

bool is_worker = false;

// Only on demand: with it registered, llama.cpp no longer warns that it has found no GPU.
void register_rpc() {
  if (!ggml_backend_reg_by_name("RPC")) ggml_backend_register(ggml_backend_rpc_reg());
}

// The client assumes that a worker supports every operation.
void require_support(ggml_backend_t backend, const ggml_cgraph* graph) {
  for (int i = 0; i < graph->n_nodes; i++) {
    const ggml_tensor* node = graph->nodes[i];
    if (ggml_op_is_empty(node->op) || ggml_is_empty(node) || ggml_backend_supports_op(backend, node)) continue;
    fprintf(stderr, "oldiron: %s cannot compute the model's %s `%s`\n", ggml_backend_name(backend), ggml_op_desc(node),
            node->name);
    exit(1);
  }
}

}  // namespace

void enable_rpc_worker_mode() {
  is_worker = true;
  register_rpc();
}

extern "C" bool __wrap_llama_supports_rpc() {
  register_rpc();
  return true;
}

extern "C" decltype(ggml_backend_register) __real_ggml_backend_register;

// llama.cpp would continue without a worker that it cannot reach.
extern "C" void __wrap_ggml_backend_register(ggml_backend_reg_t backend) {
  if (!backend) throw std::invalid_argument("an RPC worker does not answer");
  __real_ggml_backend_register(backend);
}

extern "C" decltype(ggml_backend_graph_compute_async) __real_ggml_backend_graph_compute_async;

// A worker caches each graph that it receives but assigns no uid, which replay uses as its key.
extern "C" ggml_status __wrap_ggml_backend_graph_compute_async(ggml_backend_t backend, ggml_cgraph* graph) {
  if (is_worker && graph->uid == 0) {
    require_support(backend, graph);
    graph->uid = ggml_graph_next_uid();
  }
  // Workers and `-sm tensor` compute without a scheduler that knows this back end.
  install_operation_splitter(backend);
  return __real_ggml_backend_graph_compute_async(backend, graph);
}
