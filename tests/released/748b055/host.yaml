description: Every key
gpu:
  - chip: liverpool
    vram: 1 GiB
    gtt: 3 GiB
  - chip: hawaii
    vram: 4 GiB
cpu: btver2
userland: ubuntu-24.04
compiler: aco
mesa: 25.2.6
llama-cpp: 1.0.0
models: [model.gguf]
env:
  GGML_VK_MAX_NODES_PER_SUBMIT: 16
run-limit: 9
