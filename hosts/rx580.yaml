description: Radeon RX 580 beside an Ivy Bridge
gpu:
  chip: polaris10
  vram: 8 GiB
cpu: ivybridge
userland: ubuntu-24.04
