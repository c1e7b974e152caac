description: Every key
gpu:
  chip: liverpool
  vram: 1 GiB
cpu: btver2
userland: ubuntu-24.04
compiler: aco
mesa: 25.2.6
llama-cpp: 4df29be4f
models: [model.gguf]
env:
  GGML_VK_MAX_NODES_PER_SUBMIT: 16
run-limit: 9
