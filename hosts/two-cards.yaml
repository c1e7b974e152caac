description: A Radeon RX 580 beside an R9 290
gpu:
  - chip: polaris10
    vram: 8 GiB
  - chip: hawaii
    vram: 4 GiB
cpu: btver2
userland: ubuntu-24.04
