# The log lines of each cause in src/failure.rs.
#
# A pattern is a list of lowercase substrings, and matches a line that contains all of them.
# The first rule with a matching pattern takes the line. These keys restrict a rule:
#   unless        not if the line contains one of these substrings
#   cleared-by    not if a later line matches one of these patterns. Even uncleared, such a rule never stops a run.
#   confirmed-by  only in a log where a line matches one of these patterns
#   if-no-gpu     only in a log that matches no `working-gpu` pattern: the message may be about another device
#   explained-by  only in a log with none of these causes
#   last-resort   only in a log with no cause that sorts before this one

working-gpu:
  - ["ggml_vulkan: ", radv]
  - ["ggml_vulkan: ", " = ", radeon]
  - ["ggml_vulkan: ", " = ", nvidia]
  - ["ggml_vulkan: ", " = ", intel]
  - [devicename, radv]
  - [devicename, radeon]
  - [devicename, nvidia]
  - [devicename, intel]
  - ["(radv "]

rules:
  - cause: no-vulkan-hardware
    patterns: [[failed to translate tgsi opcode], [falling back to tgsi backend]]

  - cause: libc-too-old
    patterns: [["glibc_", not found], ["glibcxx_", not found], ["cxxabi_", not found]]
    unless: [loader]
  - cause: libc-too-old
    patterns: [["glibc_", not found], ["glibcxx_", not found], ["cxxabi_", not found]]
    if-no-gpu: true

  - cause: missing-library
    patterns: [[error while loading shared libraries], ["=> not found"]]
  - cause: missing-library
    patterns: [[cannot open shared object file]]
    # Programs try these back ends and continue without them.
    unless: [cuda, cublas, nvidia, rocm, rocblas, libamdhip, ggml-hip, opencl, sycl, ld_preload, vklayer]
    if-no-gpu: true
  - cause: missing-library
    patterns: [[failed loading library associated with icd]]
    if-no-gpu: true
    explained-by: [libc-too-old]

  - cause: illegal-instruction
    patterns:
      - [illegal instruction]
      - [illegal hardware instruction]
      - [trap invalid opcode]
      - [" sigill"]
      - ["(sigill"]
      - [status=4/ill]
      - [exited with code 132]
    unless: [in command stream, cuda error]

  - cause: radeon-module
    patterns:
      - [support provided by radeon]
      - [amdgpu is built without, " support"]
      - [amdgpu built without, " support"]
      - [drm version is 2., only compatible with 3.]
      - [is not using the amdgpu kernel driver]
    if-no-gpu: true

  - cause: firmware-missing
    patterns: [[amdgpu requires firmware installed], [amdgpu, failed to load, "firmware!"], [amdgpu, gpu_info firmware, failed]]
    unless: [psp]
  - cause: firmware-missing
    patterns:
      - [firmware load for amdgpu/, failed]
      - ["firmware: failed to load amdgpu/"]
      - [amdgpu/, load firmware]
    # The driver starts without the optional files, and falls back to older names of some others.
    unless: [_ta.bin, _cap.bin, ip_discovery.bin, successfully, try to load]
    cleared-by: [[initialized amdgpu]]

  - cause: gpu-init-failed
    patterns:
      - [fatal error during gpu init]
      - [amdgpu_device_ip_init failed]
      - [init of ip block, failed]
      - [probe with driver amdgpu failed]
      - ["amdgpu: probe of ", failed with error]
      - [amdgpu, unable to locate a bios rom]
      - [amdgpu, gpu post error]
      # The driver mistakes a card that a virtual machine left without a reset for a virtual function.
      - [amdgpu, ack should not assert]
  - cause: gpu-init-failed
    patterns:
      - [amdgpu_ring_test_helper, test failed]
      - [amdgpu, " test failed (scratch"]
      - [amdgpu, ib test failed on]
      - [amdgpu, ib ring test failed]
    unless: [uvd, vce, vcn, jpeg, "=0xffffffff)"]
    # The same tests follow a reset.
    explained-by: [ring-timeout, gpu-wedged]

  - cause: kernel-too-old
    patterns: [[only compatible with 3., "(kernel"], [syncobj support is missing], [radv, requires kernel]]

  - cause: mesa-too-old
    patterns:
      - ["unknown (family_id, chip_external_rev)"]
      - ["amdgpu: unknown gfx version"]
      - ["amdgpu: invalid pci id"]
      - ["radeonsi: unknown family"]
      - ["amd: llvm doesn't support"]
      - [is not supported by radv]

  - cause: render-permission
    patterns: [[/dev/dri/, permission denied], [/dev/dri/, operation not permitted]]
    if-no-gpu: true

  - cause: missing-driver
    patterns:
      - [incompatibledrivererror]
      - [errorincompatibledriver]
      - [createinstance, error_incompatible_driver]
      - ["found no drivers!"]
      - [cannot create vulkan instance]
    if-no-gpu: true

  - cause: unsupported-device
    patterns: [[does not support 16-bit storage]]

  - cause: no-device
    patterns: [[failed to detect any valid gpus], [enumeratephysicaldevices, initialization, failed]]
    if-no-gpu: true
    last-resort: true

  - cause: disk-full
    patterns:
      - [no space left on device]
      - [disk quota exceeded]
      - ["write error: input/output error"]
      - [error writing to file]
      # The exception of llama.cpp's output streams
      - ["basic_ios::clear: iostream error"]
    # ENOSPC also reports these exhausted tables.
    unless: [inotify, watch, amdgpu, "[drm"]

  - cause: unsupported-option
    patterns:
      - [does not support split buffers]
      - [split_mode_tensor not implemented]
      - [requires flash_attn to be enabled]
      - [cache type, does not divide n_embd_head]
      - [model does not support different k]

  - cause: download-failed
    patterns:
      - ["download '", failed with status code]
      - [download failed after, attempts]
      - [docker model download failed]
    explained-by: [disk-full]

  - cause: model-not-found
    patterns:
      - [no gguf files found in repository]
      - ["' not found in repository"]
      - [invalid hf repo format]
      - [required file is not available in cache]
      - [failed to download model from huggingface]
      - [failed to open gguf file, no such file or directory]
    explained-by: [download-failed]
  - cause: model-not-found
    patterns: [[failed to resolve commit for], ["get_repo_files: invalid repository"]]
    # llama.cpp then looks in its cache, and may find the model there.
    confirmed-by:
      - [--model or -hf is required]
      - [failed to download model from huggingface]
      - [failed to open gguf file]

  - cause: unknown-architecture
    patterns:
      - [unknown model architecture]
      - [unsupported model architecture]
      - [error loading model, unknown architecture]
      - [unknown pre-tokenizer type]
      - [unknown projector type]

  - cause: bad-model
    patterns:
      - [not within the file bounds]
      - [model is corrupted]
      - ["corrupted model: "]
      - ["incomplete model: "]
      - ["invalid model: tensor"]
      - [gguf_init, invalid magic]
      - [gguf_init, failed to read]
      - [gguf_init, invalid ggml type]
      - [bad gguf version]
      - [ggufv1 is no longer supported]
      - [error loading model, unexpectedly reached end of file]
      - [error loading model, missing tensor]
      - [error loading model, wrong number of tensors]
      - [error loading model, has wrong shape]
      - [error loading model, key not found in model]
      - [error loading model, "tensor '", "' not found"]
      - [error loading model, invalid split]
      - [error loading model, illegal split]
      - [error loading model, has wrong array]
      - [error loading model, has wrong type]
      - [error loading model, " for key"]
      - [error loading model, missing key]
      - [error loading model, failed to load gguf split]
      - ["error loading model hyperparameters: "]
      - ["error loading model vocabulary: "]
      - [tensor, has invalid data]
    unless: ["std::bad_alloc"]

  - cause: llvm-cannot-select
    patterns: [["llvm error: cannot select"], ["llvm error: not supported instr"]]

  - cause: llvm-assertion
    patterns: [[machineoperand, assertion, failed], ["llvm::", assertion, failed], [/llvm/, assertion, failed]]

  - cause: llvm-mismatch
    patterns: [[pure virtual method called], [commandline error, registered more than once]]

  - cause: compiler-crash
    patterns: [["aco error:"], [llvm failed to compile shader], [llvm triggered diagnostic handler], [" llvm error: "]]
    unless: [out of memory]
    explained-by: [llvm-cannot-select, llvm-assertion, llvm-mismatch]

  - cause: buffer-limit
    patterns: [[requested buffer size exceeds device, limit]]
    # llama.cpp then falls back to unpinned memory.
    unless: &harmless [pinned memory]

  - cause: host-out-of-memory
    patterns:
      - ["out of memory: kill"]
      - ["oom-kill:"]
      - [invoked oom-killer]
      - [killed by the oom killer]
      - ["result 'oom-kill'"]
      - [systemd-oomd, killed]
      - [ggml_aligned_malloc, insufficient memory]
      - [ggml_aligned_malloc, failed to allocate]
      - [ggml_malloc, failed to allocate]
      - [cpu_buffer_type_alloc_buffer, failed to allocate]
      - [" to allocate cpu", buffer]
      - [" to allocate vulkan_host buffer"]
      - ["std::bad_alloc"]
      - [outofhostmemory]
      - [error_out_of_host_memory]
      - ["mmap failed: cannot allocate memory"]
      - ["llvm error: out of memory"]
    unless: *harmless

  - cause: out-of-memory
    patterns: [[not enough memory for command submission]]
  - cause: out-of-memory
    patterns:
      - [outofdevicememory]
      - [error_out_of_device_memory]
      - [ggml_vulkan, memory allocation of size, failed]
      - [" to allocate vulkan", buffer]
    unless: *harmless
    explained-by: [buffer-limit]
  - cause: out-of-memory
    patterns: [["radv/amdgpu: failed to allocate a buffer"]]
    cleared-by: [[failed to allocate pinned memory], [model loaded]]

  - cause: overheated
    patterns: [[gpu over temperature range], [gpu sw ctf], [due to hw ctf], [gpu hw critical temperature]]

  - cause: vm-fault
    patterns:
      - [gpu fault detected]
      - [gpuvm fault detected]
      - [_protection_fault_]
      - ["vm fault (0x"]
      - ["page fault (src_id"]
      - [vmc page fault]
      - [memory access fault by gpu]

  - cause: ring-timeout
    patterns:
      - [" ring ", " timeout,"]
      - [amdgpu, " ring ", timeout]
      - [" ring ", stalled for more than]
      - ["gpu lockup (current fence"]
      - [cs has been cancelled, context is lost]
      - ["radv: gpu hang detected"]
    # The video engines run none of our work. A full reset that follows has lines of its own.
    unless: [" ring uvd", " ring vce", " ring vcn", " ring jpeg", " ring vpe"]

  - cause: gpu-wedged
    patterns:
      - [gpu recovery failed]
      - [gpu reset, failed]
      - [asic reset failed]
      - [resume of ip block, failed]
      - [amdgpu, device lost from bus]
      - [amdgpu, "device wedged, needs recovery"]
  # A device that has left the bus reads as all ones.
  - cause: gpu-wedged
    patterns: [[amdgpu, test failed, "=0xffffffff)"]]
    explained-by: [gpu-init-failed]
  # The GPU's power controller or video BIOS does not respond. Some cards log this during a start, a reset, a mode
  # change or a sensor read, and still compute. Only 0 (a timeout) and all ones mean no response: any other status
  # means that the controller rejected one request.
  - cause: gpu-wedged
    patterns:
      - [failed to send message, " ret is 0"]
      - [failed to send message, " ret is 65535"]
      - [failed to send pre message, " ret is 0"]
      - [failed to send pre message, " ret is 65535"]
      - [last message was failed ret is 0]
      - [last message was failed ret is 65535]
      - ["failed message: ", "error code: 0xffffffff"]
      - [amdgpu, atombios stuck]
      - ["smu: i'm not done with your previous command"]
      - [amdgpu, "smu: no response"]
      - [amdgpu, "response:0xffffffff"]
    cleared-by: [[initialized amdgpu], [gpu reset, succeeded]]
    explained-by: [gpu-init-failed]

  - cause: device-lost
    patterns: [[errordevicelost], [devicelosterror], [error_device_lost], ["ggml_vulkan: device lost"], ["ggml_vulkan: device fault on"]]
  - cause: device-lost
    patterns:
      - ["gpu reset begin!"]
      - [vram is lost due to gpu reset]
      - [illegal, in command stream]
      - ["radv/amdgpu: the cs has been rejected"]
    explained-by: [vm-fault, ring-timeout, gpu-wedged, out-of-memory]

  - cause: cpu-fallback
    patterns: [[no usable gpu found], ["ggml_vulkan: no devices found"], [offloaded 0/, layers to gpu]]
  - cause: cpu-fallback
    patterns: [["ggml_vulkan: ", llvmpipe], [vulkan0, llvmpipe], [devicename, llvmpipe]]
    if-no-gpu: true

  - cause: crash
    patterns:
      - ["ggml_assert(", failed]
      - ["ggml_assert: "]
      - [pre-allocated tensor, cannot run the operation]
      - [segmentation fault]
      - [" sigsegv"]
      - ["(sigsegv"]
      - [status=11/segv]
      # The kernel reports every program's crash.
      - [segfault at, llama]
      - [segfault at, libggml]
      - [segfault at, libvulkan]
      - [segfault at, libllvm]
      - ["traps: ", llama, general protection]
  - cause: crash
    patterns:
      - ["(core dumped)"]
      - [terminate called]
      - [" sigabrt"]
      - [status=6/abrt]
      - [ggml, ": fatal error"]
      - [double free or corruption]
      - ["free(): invalid "]
      - [stack smashing detected]
    last-resort: true
