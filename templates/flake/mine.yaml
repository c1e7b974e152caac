# `oldiron detect` prints this file for the machine that it runs on.
description: My PS4
gpu:
  chip: liverpool
  vram: 1 GiB
cpu: btver2
userland: arch
