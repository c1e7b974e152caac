# Written by `oldiron generate` from the host file. Do not edit.
{
  host = "tahiti";
  description = "Radeon HD 7970 or R9 280X";
  compiler = "aco";
  compilers = [
    "aco"
  ];
  gpu = {
    "apu" = false;
    "bandwidth_gb_per_s" = 288;
    "chip" = "tahiti";
    "device_name" = "RADV TAHITI";
    "gfx_level" = "gfx6";
    "shared_bytes" = 0;
    "title" = "Radeon HD 7900, R9 280";
    "vram_bytes" = 3221225472;
  };
  more_gpus = [ ];
  cpu = {
    "features" = [
      "avx"
      "f16c"
      "pni"
      "popcnt"
      "sse4_1"
      "sse4_2"
      "ssse3"
    ];
    "march" = "ivybridge";
  };
  userland = {
    "glibc" = "2.36";
    "name" = "debian-12";
  };
  kernel = {
    "minimum" = "5.15";
    "notes" = [
      "booted with radeon.si_support=0 amdgpu.si_support=1"
    ];
  };
  versions = {
    "built_by_us" = true;
    "glibc" = "2.28";
    "llama_cpp" = "1.0.0";
    "llvm" = "20.1.8";
    "mesa" = "25.2.6";
    "meson" = "1.12.0";
  };
  patches = [ ];
  decisions = [
    {
      "applies" = false;
      "name" = "aco-narrow-lds";
      "why" = "it is only for liverpool, gladius";
    }
    {
      "applies" = false;
      "name" = "aco-no-flat";
      "why" = "it is only for liverpool, gladius";
    }
    {
      "applies" = true;
      "name" = "drm-shim-described-device";
      "why" = "Each simulated GPU takes its identity, memory and kernel from the plan, and can lose its context.";
    }
    {
      "applies" = true;
      "name" = "ggml-vulkan-no-scratch";
      "why" = "A PS4 is reported not to support scratch memory. Flash attention with heads of 256 or more, and some matmuls with up to 8 columns, would spill to it. On that family they process fewer rows per workgroup, unless GGML_VK_ALLOW_SCRATCH is set.";
    }
    {
      "applies" = true;
      "name" = "ggml-vulkan-own-kernels";
      "why" = "Adds the hooks through which kernels/ replaces nodes of a graph, repacks weights and verifies fusions. Those kernels read their inputs as uniforms, which barriers must then cover.";
    }
    {
      "applies" = true;
      "name" = "ggml-vulkan-replay";
      "why" = "llama.cpp records the same Vulkan commands for every token. This resubmits one recording for as long as the graph stays the same.";
    }
    {
      "applies" = true;
      "name" = "ggml-vulkan-short-submissions";
      "why" = "The kernel kills a submission that runs too long, and the output is then wrong with no error. llama.cpp bounds a submission's FLOPs only on small AMD GPUs, and not at all in a graph that follows a small one. This bounds them on every AMD GPU, in every graph.";
    }
    {
      "applies" = true;
      "name" = "llama-server-hooks";
      "why" = "This adds callbacks to llama-server, through which the engine answers 503 after a GPU fault, restricts CORS when there is no API key, and cancels requests at shutdown.";
    }
    {
      "applies" = true;
      "name" = "llama-ubatch-size-callback";
      "why" = "One operation on a full ubatch can exceed the kernel's timeout on a small GPU. This adds a callback through which the engine lowers the ubatch size for each batch.";
    }
    {
      "applies" = true;
      "name" = "radv-cache-key";
      "why" = "Two values from the kernel affect a shader's code but are not in RADV's cache key, so code compiled ahead on the simulated GPU could be used on a card where it is wrong. Without this patch no caches ship.";
    }
    {
      "applies" = false;
      "name" = "radv-llvm-no-scratch";
      "why" = "it is only for liverpool, gladius";
    }
    {
      "applies" = false;
      "name" = "radv-llvm-num-workgroups";
      "why" = "the bundle has no llvm compiler";
    }
    {
      "applies" = true;
      "name" = "radv-llvm-wide-scalar-loads";
      "why" = "RADV's LLVM back end reads a uniform block one dword at a time. Our kernels take every input that way, and are slower without this.";
    }
    {
      "applies" = true;
      "name" = "radv-uncached-spill";
      "why" = "On an APU, what does not fit the carve-out goes to memory that the CPU caches, which a PS4 is reported to read at a ninth of the speed. This asks for uncached memory; RADV_CACHED_SPILL=1 does not.";
    }
    {
      "applies" = true;
      "name" = "vulkan-cache-no-copy";
      "why" = "On every start, Mesa would compress each precompiled shader that it is given and write it to its disk cache.";
    }
    {
      "applies" = false;
      "name" = "ps4-prefers-llvm";
      "why" = "it is only for liverpool, gladius";
    }
    {
      "applies" = false;
      "name" = "ps4-compute-rings-hang";
      "why" = "it is only for liverpool, gladius";
    }
    {
      "applies" = false;
      "name" = "large-workgroups-hang";
      "why" = "Mesa 25.2.6 is not older than 25.2.6";
    }
    {
      "applies" = false;
      "name" = "navi10-large-batches-hang";
      "why" = "it is only for navi10";
    }
    {
      "applies" = true;
      "name" = "slow-flash-attention";
      "why" = "GFX6 and GFX7 have no instruction for the shuffles of flash attention, and a PS4 is reported to generate 5 to 57% faster without it.";
    }
    {
      "applies" = true;
      "name" = "idle-cards-lose-vram";
      "why" = "A card powers down after 5 idle seconds and loses its VRAM contents to eviction, so it is accessed every 2 seconds.";
    }
    {
      "applies" = false;
      "name" = "ps4-ring-wedges";
      "why" = "it is only for liverpool, gladius";
    }
    {
      "applies" = false;
      "name" = "ps4-kernel";
      "why" = "it is only for liverpool, gladius";
    }
    {
      "applies" = true;
      "name" = "gfx6-amdgpu";
      "why" = "Many kernels bind GFX6 to the radeon module, which RADV cannot use.";
    }
    {
      "applies" = false;
      "name" = "gfx7-amdgpu";
      "why" = "it is only for bonaire, hawaii, kaveri, kabini";
    }
  ];
  cmake_flags = [
    "-DCMAKE_BUILD_TYPE=Release"
    "-DCMAKE_C_FLAGS=-march=ivybridge -O3"
    "-DCMAKE_CXX_FLAGS=-march=ivybridge -O3"
    "-DGGML_VULKAN=ON"
    "-DGGML_NATIVE=OFF"
    "-DGGML_SSE42=ON"
    "-DGGML_AVX=ON"
    "-DGGML_F16C=ON"
    "-DGGML_FMA=OFF"
    "-DGGML_BMI2=OFF"
    "-DGGML_AVX2=OFF"
    "-DGGML_AVX_VNNI=OFF"
    "-DGGML_AVX512=OFF"
    "-DGGML_AVX512_VBMI=OFF"
    "-DGGML_AVX512_VNNI=OFF"
    "-DGGML_AVX512_BF16=OFF"
    "-DGGML_AMX_TILE=OFF"
    "-DGGML_AMX_INT8=OFF"
    "-DGGML_AMX_BF16=OFF"
  ];
  build = {
    "common_cmake_flags" = [
      "-DCMAKE_BUILD_TYPE=Release"
      "-DCMAKE_C_FLAGS=-march=x86-64 -O3"
      "-DCMAKE_CXX_FLAGS=-march=x86-64 -O3"
      "-DGGML_VULKAN=ON"
      "-DGGML_NATIVE=OFF"
      "-DGGML_SSE42=OFF"
      "-DGGML_AVX=OFF"
      "-DGGML_F16C=OFF"
      "-DGGML_FMA=OFF"
      "-DGGML_BMI2=OFF"
      "-DGGML_AVX2=OFF"
      "-DGGML_AVX_VNNI=OFF"
      "-DGGML_AVX512=OFF"
      "-DGGML_AVX512_VBMI=OFF"
      "-DGGML_AVX512_VNNI=OFF"
      "-DGGML_AVX512_BF16=OFF"
      "-DGGML_AMX_TILE=OFF"
      "-DGGML_AMX_INT8=OFF"
      "-DGGML_AMX_BF16=OFF"
    ];
    "common_march" = "x86-64";
    "driver_fixes" = [
      "aco-narrow-lds/25.2.diff"
      "aco-no-flat/25.2.diff"
    ];
    "driver_patches" = [
      "radv-cache-key/patch.diff"
      "radv-llvm-wide-scalar-loads/patch.diff"
      "radv-uncached-spill/patch.diff"
      "vulkan-cache-no-copy/patch.diff"
    ];
    "emulator" = {
      "AMDGPU_EMU_BANDWIDTH" = "288";
      "AMDGPU_EMU_CACHED_BANDWIDTH" = "12";
      "AMDGPU_EMU_CHIP" = "tahiti";
      "AMDGPU_EMU_CLOCK_MHZ" = "925";
      "AMDGPU_EMU_CUS" = "32";
      "AMDGPU_EMU_FAST_FMA" = "true";
      "AMDGPU_EMU_GENERATION" = "gfx6";
      "AMDGPU_EMU_GTT_BYTES" = "3617587200";
      "AMDGPU_EMU_PS4_FAULTS" = "false";
      "AMDGPU_EMU_UNCACHED_BANDWIDTH" = "12";
      "AMDGPU_EMU_VRAM_BYTES" = "3221225472";
    };
    "llama_patches" = [
      "ggml-vulkan-no-scratch/1.0.diff"
      "ggml-vulkan-own-kernels/1.0.diff"
      "ggml-vulkan-replay/1.0.diff"
      "ggml-vulkan-short-submissions/1.0.diff"
      "llama-server-hooks/1.0.diff"
      "llama-ubatch-size-callback/1.0.diff"
    ];
    "omitted_shaders" = [
      "-DFLOAT16=1"
      "_dot2"
      "_int8"
      "_q8_1"
    ];
    "shader_class" = "fp32";
    "simulator" = {
      "AMDGPU_GPU_ID" = "pitcairn";
      "AMDGPU_SIM_APU" = "0";
      "AMDGPU_SIM_CUS" = "32";
      "AMDGPU_SIM_DEVICE_ID" = "26496";
      "AMDGPU_SIM_DRM_MINOR" = "49";
      "AMDGPU_SIM_FAMILY" = "110";
      "AMDGPU_SIM_GTT" = "3617587200";
      "AMDGPU_SIM_REVISION" = "5";
      "AMDGPU_SIM_VRAM" = "3221225472";
    };
    "simulator_patches" = [
      "drm-shim-described-device/25.2.diff"
    ];
    "warm" = {
      "aco" = {
        "GGML_VK_DISABLE_DOT2" = "1";
        "GGML_VK_DISABLE_F16" = "1";
        "GGML_VK_DISABLE_INTEGER_DOT_PRODUCT" = "1";
      };
    };
    "warmed_gpus" = {
      "tahiti" = {
        "AMDGPU_GPU_ID" = "pitcairn";
        "AMDGPU_SIM_APU" = "0";
        "AMDGPU_SIM_CUS" = "32";
        "AMDGPU_SIM_DEVICE_ID" = "26496";
        "AMDGPU_SIM_DRM_MINOR" = "49";
        "AMDGPU_SIM_FAMILY" = "110";
        "AMDGPU_SIM_GTT" = "3617587200";
        "AMDGPU_SIM_REVISION" = "5";
        "AMDGPU_SIM_VRAM" = "3221225472";
      };
    };
  };
  env = {
    "GGML_VK_DISABLE_DOT2" = "1";
    "GGML_VK_DISABLE_F16" = "1";
    "GGML_VK_DISABLE_INTEGER_DOT_PRODUCT" = "1";
  };
  defaults = {
    "GGML_VK_KEEPALIVE" = "2";
    "LLAMA_ARG_CACHE_RAM" = "768";
    "LLAMA_ARG_CTX_SIZE" = "8192";
    "LLAMA_ARG_FIT_TARGET" = "384";
    "LLAMA_ARG_FLASH_ATTN" = "off";
  };
  run_limit = null;
  models = [ ];
}
