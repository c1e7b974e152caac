description: No Radeon, on any CPU since Haswell or Jaguar
gpu:
  chip: lavapipe
  vram: 1 GiB
cpu: btver2
userland: debian-10
