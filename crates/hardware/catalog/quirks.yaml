# Per-chip workarounds that need no patch. `when` is a condition, like `fixes` in patches/*/patch.yaml.
# `env` is set for every run, and the host file's `env` overrides it. The user can override `defaults`.
- name: ps4-prefers-llvm
  why: LLVM is the compiler reported to give correct results on a PS4; no console has run our ACO.
  when: { chips: [liverpool, gladius], mesa: { before: "25.3" } }
  compiler: llvm

- name: ps4-compute-rings-hang
  why: A PS4's compute rings are reported to hang, so all work goes to its graphics ring.
  when: { chips: [liverpool, gladius] }
  env: { RADV_DEBUG: nocompute }

# The chips are those of `has_cs_regalloc_hang_bug` in Mesa's ac_gpu_info.c. 25.2.6 is the oldest release in
# sources.lock that hides their compute queues.
- name: large-workgroups-hang
  why: >-
    On GFX6, Bonaire and Kabini, a workgroup of over 256 threads can hang the GPU if other compute work runs concurrently. This Mesa
    still exposes their compute queues, so those are hidden, and our kernels use at most 256 threads.
  when: { chips: [tahiti, pitcairn, verde, oland, hainan, bonaire, kabini], mesa: { before: "25.2.6" } }
  env: { RADV_DEBUG: nocompute, OLDIRON_MAX_WORKGROUP_SIZE: "256" }

- name: navi10-large-batches-hang
  why: An RX 5600 XT is reported to hang with a micro-batch of 512 tokens, and to run with 128 to 384.
  when: { chips: [navi10] }
  defaults: { LLAMA_ARG_UBATCH: "384" }

- name: slow-flash-attention
  why: >-
    GFX6 and GFX7 have no instruction for the shuffles of flash attention, and a PS4 is reported to generate 5
    to 57% faster without it.
  when: { gfx: { before: gfx8 } }
  defaults: { LLAMA_ARG_FLASH_ATTN: "off" }

- name: idle-cards-lose-vram
  why: A card powers down after 5 idle seconds and loses its VRAM contents to eviction, so it is accessed every 2 seconds.
  when: { apu: false }
  defaults: { GGML_VK_KEEPALIVE: "2" }

- name: ps4-ring-wedges
  why: On a PS4 the GPU's ring is reported to wedge after 15 to 25 long runs in one boot.
  when: { chips: [liverpool, gladius] }
  run-limit: 12

- name: ps4-kernel
  why: Mainline Linux does not support the PS4's GPU.
  when: { chips: [liverpool, gladius] }
  kernel: with the PS4 patches

- name: gfx6-amdgpu
  why: Many kernels bind GFX6 to the radeon module, which RADV cannot use.
  when: { gfx: { from: gfx6, before: gfx7 } }
  kernel: booted with radeon.si_support=0 amdgpu.si_support=1

- name: gfx7-amdgpu
  why: Many kernels bind GFX7 to the radeon module, which RADV cannot use.
  when: { chips: [bonaire, hawaii, kaveri, kabini] }
  kernel: booted with radeon.cik_support=0 amdgpu.cik_support=1
