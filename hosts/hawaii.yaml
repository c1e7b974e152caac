description: Radeon R9 290X
gpu:
  chip: hawaii
  vram: 4 GiB
cpu: haswell
userland: debian-13
