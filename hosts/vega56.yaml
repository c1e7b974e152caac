description: Radeon RX Vega 56
gpu:
  chip: vega10
  vram: 8 GiB
cpu: znver1
userland: fedora-43
