# Written by `oldiron generate` from the host file. Do not edit.
{
  host = "liverpool-aco";
  description = "PlayStation 4 and PS4 Slim, the small bundle without LLVM";
  compiler = "aco";
  compilers = [
    "aco"
  ];
  gpu = {
    "apu" = true;
    "bandwidth_gb_per_s" = 176;
    "chip" = "liverpool";
    "device_name" = "RADV KAVERI";
    "gfx_level" = "gfx7";
    "shared_bytes" = 3617587200;
    "title" = "PlayStation 4 and PS4 Slim";
    "vram_bytes" = 1073741824;
  };
  more_gpus = [ ];
  cpu = {
    "features" = [
      "abm"
      "avx"
      "bmi1"
      "f16c"
      "movbe"
      "pni"
      "popcnt"
      "sse4_1"
      "sse4_2"
      "ssse3"
    ];
    "march" = "btver2";
  };
  userland = {
    "glibc" = "2.39";
    "name" = "ubuntu-24.04";
  };
  kernel = {
    "minimum" = "5.15";
    "notes" = [
      "with the PS4 patches"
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
  patches = [
    "aco-narrow-lds"
    "aco-no-flat"
  ];
  decisions = [
    {
      "applies" = true;
      "name" = "aco-narrow-lds";
      "why" = "The PS4's GPUs are reported to return wrong data from 96- and 128-bit LDS accesses, which ACO emits. The patch goes by family, so a desktop Kaveri gets the narrower code too.";
    }
    {
      "applies" = true;
      "name" = "aco-no-flat";
      "why" = "FLAT instructions are reported to hang the PS4's GPUs, so ACO reaches memory by address as it does on GFX6. LLVM does so already. The patch goes by family; ACO_DEBUG=flat turns it off.";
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
      "why" = "the bundle has no llvm compiler";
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
      "applies" = true;
      "name" = "ps4-prefers-llvm";
      "why" = "LLVM is the compiler reported to give correct results on a PS4; no console has run our ACO.";
    }
    {
      "applies" = true;
      "name" = "ps4-compute-rings-hang";
      "why" = "A PS4's compute rings are reported to hang, so all work goes to its graphics ring.";
    }
    {
      "applies" = false;
      "name" = "large-workgroups-hang";
      "why" = "it is only for tahiti, pitcairn, verde, oland, hainan, bonaire, kabini";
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
      "applies" = false;
      "name" = "idle-cards-lose-vram";
      "why" = "it is only for cards";
    }
    {
      "applies" = true;
      "name" = "ps4-ring-wedges";
      "why" = "On a PS4 the GPU's ring is reported to wedge after 15 to 25 long runs in one boot.";
    }
    {
      "applies" = true;
      "name" = "ps4-kernel";
      "why" = "Mainline Linux does not support the PS4's GPU.";
    }
    {
      "applies" = false;
      "name" = "gfx6-amdgpu";
      "why" = "gfx7 is not older than gfx7";
    }
    {
      "applies" = false;
      "name" = "gfx7-amdgpu";
      "why" = "it is only for bonaire, hawaii, kaveri, kabini";
    }
  ];
  cmake_flags = [
    "-DCMAKE_BUILD_TYPE=Release"
    "-DCMAKE_C_FLAGS=-march=btver2 -O3 -mno-sse4a"
    "-DCMAKE_CXX_FLAGS=-march=btver2 -O3 -mno-sse4a"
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
      "-DCMAKE_C_FLAGS=-march=btver2 -O3 -mno-sse4a"
      "-DCMAKE_CXX_FLAGS=-march=btver2 -O3 -mno-sse4a"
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
    "common_march" = "btver2";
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
      "AMDGPU_EMU_BANDWIDTH" = "176";
      "AMDGPU_EMU_CACHED_BANDWIDTH" = "18";
      "AMDGPU_EMU_CHIP" = "liverpool";
      "AMDGPU_EMU_CLOCK_MHZ" = "800";
      "AMDGPU_EMU_CUS" = "18";
      "AMDGPU_EMU_FAST_FMA" = "false";
      "AMDGPU_EMU_GENERATION" = "gfx7";
      "AMDGPU_EMU_GTT_BYTES" = "3617587200";
      "AMDGPU_EMU_PS4_FAULTS" = "true";
      "AMDGPU_EMU_UNCACHED_BANDWIDTH" = "176";
      "AMDGPU_EMU_VRAM_BYTES" = "1073741824";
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
      "AMDGPU_GPU_ID" = "bonaire";
      "AMDGPU_SIM_APU" = "1";
      "AMDGPU_SIM_CUS" = "18";
      "AMDGPU_SIM_DEVICE_ID" = "39200";
      "AMDGPU_SIM_DRM_MINOR" = "49";
      "AMDGPU_SIM_FAMILY" = "125";
      "AMDGPU_SIM_GTT" = "3617587200";
      "AMDGPU_SIM_REVISION" = "97";
      "AMDGPU_SIM_VRAM" = "1073741824";
    };
    "simulator_patches" = [
      "drm-shim-described-device/25.2.diff"
    ];
    "warm" = {
      "aco" = {
        "GGML_VK_DISABLE_DOT2" = "1";
        "GGML_VK_DISABLE_F16" = "1";
        "GGML_VK_DISABLE_INTEGER_DOT_PRODUCT" = "1";
        "RADV_DEBUG" = "nocompute";
      };
    };
    "warmed_gpus" = {
      "liverpool" = {
        "AMDGPU_GPU_ID" = "bonaire";
        "AMDGPU_SIM_APU" = "1";
        "AMDGPU_SIM_CUS" = "18";
        "AMDGPU_SIM_DEVICE_ID" = "39200";
        "AMDGPU_SIM_DRM_MINOR" = "49";
        "AMDGPU_SIM_FAMILY" = "125";
        "AMDGPU_SIM_GTT" = "3617587200";
        "AMDGPU_SIM_REVISION" = "97";
        "AMDGPU_SIM_VRAM" = "1073741824";
      };
    };
  };
  env = {
    "GGML_VK_DISABLE_DOT2" = "1";
    "GGML_VK_DISABLE_F16" = "1";
    "GGML_VK_DISABLE_INTEGER_DOT_PRODUCT" = "1";
    "RADV_DEBUG" = "nocompute";
  };
  defaults = {
    "LLAMA_ARG_CACHE_RAM" = "256";
    "LLAMA_ARG_CTX_SIZE" = "8192";
    "LLAMA_ARG_FIT_TARGET" = "128";
    "LLAMA_ARG_FLASH_ATTN" = "off";
  };
  run_limit = 12;
  models = [ ];
}
