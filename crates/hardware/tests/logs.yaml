# Multi-line logs and their causes, root cause first. They are composed from the message formats of Linux, Mesa and
# llama.cpp, with invented addresses, times and names. None was captured on a Radeon.

- name: a ring test fails at boot
  causes: [gpu-init-failed]
  log: |
    [    3.100] amdgpu 0000:05:00.0: [drm:amdgpu_ring_test_helper] *ERROR* ring sdma1 test failed (-110)
    [    3.101] amdgpu 0000:05:00.0: hw_init of IP block <cik_sdma> failed -110
    [    3.102] amdgpu 0000:05:00.0: Fatal error during GPU init

- name: missing firmware stops the start
  causes: [firmware-missing, gpu-init-failed]
  log: |
    amdgpu 0000:05:00.0: Direct firmware load for amdgpu/fiji_pfp.bin failed with error -2
    amdgpu 0000:05:00.0: amdgpu: Fatal error during GPU init

- name: the video BIOS hangs at boot
  causes: [gpu-init-failed]
  log: |
    [drm:atom_op_jump [amdgpu]] *ERROR* atombios stuck in loop for more than 20secs aborting
    amdgpu 0000:05:00.0: amdgpu: Fatal error during GPU init

- name: the video BIOS hangs on a running card
  causes: [gpu-wedged]
  log: |
    [drm] Initialized amdgpu 3.59.0 for 0000:05:00.0 on minor 1
    [drm:atom_op_jump [amdgpu]] *ERROR* atombios stuck in loop for more than 20secs aborting

- name: the radeon module has priority
  causes: [radeon-module]
  log: |
    amdgpu 0000:05:00.0: amdgpu: CIK support provided by radeon.
    amdgpu 0000:05:00.0: amdgpu: Use radeon.cik_support=0 amdgpu.cik_support=1 to override.

- name: a VM fault hangs a ring
  causes: [vm-fault, ring-timeout]
  log: |
    amdgpu 0000:05:00.0: amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:5 pasid:32771)
    amdgpu 0000:05:00.0: amdgpu: VM_L2_PROTECTION_FAULT_STATUS:0x00501031
    amdgpu 0000:05:00.0: amdgpu: ring comp_1.0.1 timeout, signaled seq=310, emitted seq=312

- name: the power controller does not answer after a reset
  causes: [ring-timeout, gpu-wedged]
  log: |
    [drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring gfx timeout, signaled seq=88, emitted seq=90
    amdgpu 0000:05:00.0: GPU reset begin!
    amdgpu: [powerplay]
             last message was failed ret is 65535

- name: a ring test and the power controller fail together
  causes: [gpu-wedged]
  log: |
    amdgpu: [powerplay] failed to send message 148 ret is 65535
    amdgpu 0000:05:00.0: [drm:amdgpu_ring_test_helper [amdgpu]] *ERROR* ring gfx test failed (-110)

- name: a running card leaves the bus
  causes: [gpu-wedged]
  log: |
    amdgpu: [powerplay] Failed message: 0x46, input parameter: 0x1, error code: 0xffffffff
    [drm:gfx_v9_0_ring_test_ring [amdgpu]] *ERROR* amdgpu: ring 1 test failed (scratch(0xC040)=0xFFFFFFFF)

- name: a sensor monitor asks for a fan that the controller does not know
  causes: []
  log: |
    [  700.010] amdgpu: [powerplay]
    [  700.010]  failed to send message 282 ret is 254
    [  701.012] amdgpu: [powerplay]
    [  701.012]  failed to send message 282 ret is 254

- name: a video ring times out and is reset alone
  causes: []
  log: |
    amdgpu 0000:05:00.0: amdgpu: ring vcn_unified_0 timeout, signaled seq=5, emitted seq=6
    amdgpu 0000:05:00.0: amdgpu: Starting vcn_unified_0 ring reset
    amdgpu 0000:05:00.0: [drm] device wedged, but recovered through reset

- name: a video ring's timeout resets the whole GPU
  causes: [device-lost]
  log: |
    [drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring uvd timeout, signaled seq=5, emitted seq=6
    amdgpu 0000:05:00.0: amdgpu: GPU reset begin!
    amdgpu 0000:05:00.0: amdgpu: GPU reset(1) succeeded!

- name: the GPU overheats
  causes: [overheated]
  log: |
    amdgpu 0000:05:00.0: amdgpu: ERROR: GPU HW Critical Temperature Fault(aka CTF) detected!
    amdgpu 0000:05:00.0: amdgpu: ERROR: System is going to shutdown due to GPU HW CTF!

- name: a CPU buffer does not fit
  causes: [host-out-of-memory]
  log: |
    E ggml_aligned_malloc: insufficient memory (attempted to allocate 6144.00 MB)
    E alloc_tensor_range: failed to allocate CPU buffer of size 6442450944

- name: pinned memory falls back to ordinary memory
  causes: []
  log: |
    ggml_vulkan: 0 = AMD Radeon R9 200 Series (RADV HAWAII) (radv) | uma: 0
    ggml_vulkan: Failed to allocate pinned memory (vk::Device::allocateMemory: ErrorOutOfDeviceMemory)

- name: a GPU is found and gets no layer
  causes: [cpu-fallback]
  log: |
    ggml_vulkan: 0 = AMD Radeon R9 200 Series (RADV HAWAII) (radv) | uma: 0
    load_tensors: offloaded 0/29 layers to GPU

- name: the loader finds no driver
  causes: [missing-driver]
  log: |
    terminate called after throwing an instance of 'vk::IncompatibleDriverError'
    Aborted (core dumped)

- name: a driver lacks 16-bit storage
  causes: [unsupported-device]
  log: |
    ggml_vulkan: device Vulkan0 does not support 16-bit storage.
    terminate called after throwing an instance of 'std::runtime_error'
      what():  Unsupported device

- name: a misspelt repository, in a command-line tool
  causes: [model-not-found]
  log: |
    E get_repo_commit: error: GET failed (404): Repository not found
    W get_repo_files: failed to resolve commit for owner/modle
    error: --model or -hf is required

- name: a misspelt repository, in the server
  causes: [model-not-found]
  log: |
    W get_repo_files: failed to resolve commit for owner/modle
    E gguf_init_from_file: failed to open GGUF file '' (No such file or directory)

- name: no model is named
  causes: []
  log: |
    error: --model or -hf is required

- name: a cached model runs without the network, and then exceeds the memory
  causes: [out-of-memory]
  log: |
    E get_repo_commit: error: HTTPLIB failed: Could not establish connection
    W get_repo_files: failed to resolve commit for owner/model
    E alloc_tensor_range: failed to allocate Vulkan0 buffer of size 4294967296

- name: a download fills the disk
  causes: [disk-full]
  log: |
    E common_pull_file: error writing to file: m.gguf.downloadInProgress
    E common_download_file_single_online: download failed after 3 attempts

- name: llama-gguf-split fills the disk
  causes: [disk-full]
  log: |
    terminate called after throwing an instance of 'std::__ios_failure'
      what():  basic_ios::clear: iostream error
