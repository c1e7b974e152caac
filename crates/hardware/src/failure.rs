//! Every failure has one cause from this list. Each cause has a class and a remediation.
//!
//! Reports and tuning files store the names, so a name never changes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The component at fault, which determines how a caller recovers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureClass {
    /// The machine is not set up to run the bundle.
    Machine,
    /// The bundle's files are missing or modified.
    Bundle,
    /// The model's file.
    Model,
    /// The command's options, or its output path. It implies nothing about the GPU or the bundle.
    Usage,
    /// A shader did not compile.
    Compiler,
    /// An allocation failed or would fail.
    Memory,
    /// The GPU faulted or hung, so results since the fault are unreliable.
    Gpu,
    /// The GPU reported no fault, but its output is wrong.
    Output,
    /// llama.cpp exited or misbehaved with no known root cause.
    Program,
    /// A precautionary limit was reached. Nothing has failed.
    Limit,
}

macro_rules! causes {
    ($($variant:ident, $name:literal, $class:ident, $remediation:literal;)*) => {
        /// Causes sort before their effects.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Cause {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Cause {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub const fn class(self) -> FailureClass {
                match self { $(Self::$variant => FailureClass::$class,)* }
            }

            /// What the user can do about it.
            pub const fn get_remediation(self) -> &'static str {
                match self { $(Self::$variant => $remediation,)* }
            }
        }
    };
}

causes! {
    NoVulkanHardware, "no-vulkan-hardware", Machine,
        "This is a TeraScale card, and RADV starts at GCN, so it has no Vulkan driver. Use `--device none`.";
    LibcTooOld, "libc-too-old", Machine,
        "The program needs a newer glibc than the machine has. Upgrade the distribution.";
    MissingLibrary, "missing-library", Bundle,
        "Unpack the bundle again.";
    DamagedFile, "damaged-file", Bundle,
        "Unpack the bundle again.";
    ForeignLibrary, "foreign-library", Bundle,
        "Unpack the bundle again.";
    WrongCompiler, "wrong-compiler", Bundle,
        "Unpack the bundle again.";
    IllegalInstruction, "illegal-instruction", Machine,
        "The program was built for another CPU. Run `ironctl detect` here, and build a bundle from the host file that it prints.";
    RadeonModule, "radeon-module", Machine,
        "The radeon module is bound to the card. Boot with `radeon.si_support=0 amdgpu.si_support=1` for GFX6, or `radeon.cik_support=0 amdgpu.cik_support=1` for GFX7.";
    FirmwareMissing, "firmware-missing", Machine,
        "Install the distribution's firmware for amdgpu (`firmware-amd-graphics` or `linux-firmware`), rebuild the initramfs, and reboot.";
    GpuInitFailed, "gpu-init-failed", Machine,
        "The kernel could not initialize the GPU. Fix any cause listed before this one, and power-cycle the machine. If it persists, check the card's power cables, or boot another kernel.";
    KernelTooOld, "kernel-too-old", Machine,
        "Boot a newer kernel, or build from the host file that `ironctl detect` prints here: it selects a Mesa that supports this kernel.";
    MesaTooOld, "mesa-too-old", Machine,
        "This Mesa does not support the chip. Set a newer `mesa` in the host file. A PS4 needs a kernel that presents its GPU as a chip that Mesa supports.";
    RenderPermission, "render-permission", Machine,
        "Join the render group (`sudo usermod -aG render $USER`) and log in again.";
    MissingDriver, "missing-driver", Bundle,
        "Vulkan found no driver. Unpack the bundle again, and run the commands in its bin directory.";
    UnsupportedDevice, "unsupported-device", Machine,
        "llama.cpp needs 16-bit storage, which this Vulkan driver lacks. Run the commands in a bundle's bin directory, which use its RADV, or use `--device none`.";
    WrongGpu, "wrong-gpu", Machine,
        "Run `ironctl detect` here, and build a bundle from the host file that it prints.";
    NoDevice, "no-device", Machine,
        "Run `ironctl doctor`, and `ironctl check` for damaged files.";
    DiskFull, "disk-full", Usage,
        "A write failed, so the output file is incomplete. Free space on its disk, or choose another path. If there is space, check the quota, that the directory is writable, and the kernel's log for I/O errors.";
    UnsupportedOption, "unsupported-option", Usage,
        "This device or model does not support an option. Use `-sm layer` instead of `row` or `tensor`. A quantized V cache (-ctv) needs `-fa on`, and a cache type's block size must divide the head size.";
    DownloadFailed, "download-failed", Model,
        "Check the network and the URL, and run the command again. A private or gated repository needs HF_TOKEN.";
    ModelNotFound, "model-not-found", Model,
        "Check the spelling of the path, or of `-hf OWNER/REPOSITORY[:QUANTIZATION]`. A private or gated repository needs HF_TOKEN, and one that is not in the cache needs the network.";
    UnknownArchitecture, "unknown-architecture", Model,
        "This llama.cpp does not support the model's architecture. Build a bundle with a newer llama.cpp, or use another model.";
    BadModel, "bad-model", Model,
        "The model's file is corrupt, truncated or not GGUF. Download it again, and compare its checksum. If that matches, the file needs another version of llama.cpp.";
    LlvmCannotSelect, "llvm-cannot-select", Compiler,
        "A compiler bug, often specific to one chip family. Save the IR with `ironctl report`, and try the other compiler.";
    LlvmAssertion, "llvm-assertion", Compiler,
        "An LLVM regression. Use the LLVM that the bundle pins, and save the IR with `ironctl report`.";
    LlvmMismatch, "llvm-mismatch", Bundle,
        "Unconfirmed: Mesa may have loaded a different LLVM from the one it was built with. The commands in a bundle's bin directory use their own.";
    CompilerHang, "compiler-hang", Compiler,
        "The driver lacks a patch, or the compiler has a bug: unpack the bundle again, or send `ironctl report`. On a very slow machine, raise OLDIRON_TIME_LIMIT.";
    CompilerCrash, "compiler-crash", Compiler,
        "Try a bundle with the other compiler, and send `ironctl report`.";
    BufferLimit, "buffer-limit", Memory,
        "Use RADV instead of AMDVLK, or less context (-c).";
    OutOfMemory, "out-of-memory", Memory,
        "Use less context (-c) or fewer layers (-ngl). On an APU, raise ttm.pages_limit.";
    HostOutOfMemory, "host-out-of-memory", Memory,
        "System memory ran out. Use a smaller model or less context (-c), or close other programs.";
    Overheated, "overheated", Gpu,
        "Let the GPU cool, clean its fan and heat sink, and undo any overclocking.";
    VmFault, "vm-fault", Gpu,
        "A shader accessed an invalid GPU address, so results from that time are unreliable. Run `ironctl check`. If it recurs, try a bundle with the other compiler, and send `ironctl report`.";
    RingTimeout, "ring-timeout", Gpu,
        "One submission exceeded the kernel's timeout, so results from that time are unreliable. Try GGML_VK_MAX_NODES_PER_SUBMIT=16 or a smaller -ub. Linux 7 allows a submission only 2 s: boot with `amdgpu.lockup_timeout=10000,60000,10000,10000` for the timeouts of Linux 6.12, in milliseconds. If small jobs hang too, try OLDIRON_MAX_WORKGROUP_SIZE=256.";
    GpuWedged, "gpu-wedged", Gpu,
        "The GPU no longer responds to the kernel. Reboot, or power-cycle the machine.";
    DeviceLost, "device-lost", Gpu,
        "The driver lost the GPU. `ironctl doctor` shows the reason if it can read the kernel's log. Start the program again, and reboot if that fails.";
    Stall, "stall", Gpu,
        "Run `ironctl doctor`, and reboot. For a very slow model, raise OLDIRON_TIME_LIMIT.";
    WrongResult, "wrong-result", Gpu,
        "During the run the GPU skipped a submission or failed a known-answer computation, so the latest output is unreliable. Let the GPU cool, undo any overclocking, and run `ironctl check`. If it recurs, reboot and send `ironctl report`.";
    NotFinite, "not-finite", Output,
        "The model's logits were NaN or infinite, so its file or the GPU is faulty. `ironctl check --model MODEL` determines which.";
    EmptyOutput, "empty-output", Output,
        "The GPU accepts submissions but computes nothing. Reboot; if it persists, send `ironctl report`.";
    WrongAnswer, "wrong-answer", Output,
        "Run `ironctl tune --reset` if you tuned; reboot; then try a bundle with the other compiler, and send `ironctl report`.";
    Crash, "crash", Program,
        "Run `ironctl check`, and send `ironctl report`.";
    Failed, "failed", Program,
        "Fix the reported error, or run `ironctl check`.";
    CpuFallback, "cpu-fallback", Program,
        "llama.cpp fell back to the CPU. Fix any cause listed before this one, or run `ironctl doctor`.";
    RunLimit, "run-limit", Limit,
        "Reboot before the GPU wedges.";
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One occurrence of a cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
    #[serde(rename = "fix")]
    pub remediation: String,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into(), remediation: cause.get_remediation().into() }
    }

    /// Replaces the cause's default remediation with a more specific one.
    pub fn with_remediation(self, remediation: impl Into<String>) -> Self {
        Self { remediation: remediation.into(), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}): {}\n  {}", self.cause, self.detail, self.remediation)
    }
}

impl std::error::Error for Failure {}
