description: PlayStation 4 and PS4 Slim on Linux 6.6 or newer, with Mesa 26 and ACO
gpu:
  chip: liverpool
  vram: 1 GiB
cpu: btver2
userland: ubuntu-24.04
mesa: 26.1.6
