description: PlayStation 4 and PS4 Slim, the small bundle without LLVM
gpu:
  chip: liverpool
  vram: 1 GiB
cpu: btver2
userland: ubuntu-24.04
compiler: aco
