description: Ryzen 5 2400G
gpu:
  chip: raven
  vram: 2 GiB
cpu: znver1
userland: ubuntu-24.04
