description: Radeon VII
gpu:
  chip: vega20
  vram: 16 GiB
cpu: znver1
userland: arch
