description: Radeon RX 5700
gpu:
  chip: navi10
  vram: 8 GiB
cpu: znver2
userland: arch
