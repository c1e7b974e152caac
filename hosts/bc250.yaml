description: ASRock BC-250
gpu:
  chip: gfx1013
  vram: 8 GiB
cpu: znver2
userland: fedora-43
