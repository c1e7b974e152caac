description: PlayStation 4 and PS4 Slim on Linux 5.4, as most Baikal consoles are
gpu:
  chip: liverpool
  vram: 1 GiB
cpu: btver2
userland: ubuntu-24.04
mesa: 25.0.7
