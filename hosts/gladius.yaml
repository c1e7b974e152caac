description: PlayStation 4 Pro
gpu:
  chip: gladius
  vram: 1 GiB
cpu: btver2
userland: arch
