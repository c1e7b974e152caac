description: Radeon HD 7970 or R9 280X
gpu:
  chip: tahiti
  vram: 3 GiB
cpu: ivybridge
userland: debian-12
