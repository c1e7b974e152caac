description: PlayStation 4 and PS4 Slim
gpu:
  chip: liverpool
  vram: 1 GiB
cpu: btver2
userland: ubuntu-24.04
