use std::fs;

use oldiron_hardware::diagnose::{Finding, scan};
use oldiron_hardware::failure::Cause;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const FAULT_LINES: &[(&str, &str)] = &[
    ("cpu-fallback", "warning: no usable GPU found, --gpu-layers option will be ignored"),
    ("cpu-fallback", "ggml_vulkan: No devices found."),
    ("cpu-fallback", "ggml_vulkan: 0 = llvmpipe (LLVM 15.0.6, 256 bits) (llvmpipe) | uma: 0"),
    ("missing-library", "\tlibelf.so.1 => not found"),
    (
        "missing-library",
        "[Vulkan Loader] ERROR: libdrm.so.2: cannot open shared object file: No such file or directory",
    ),
    ("libc-too-old", "./x: /lib/libc.so.6: version `GLIBC_2.34' not found (required by ./x)"),
    ("render-permission", "Could not open device /dev/dri/renderD129: Permission denied"),
    ("radeon-module", "Device '/dev/dri/renderD128' is not using the AMDGPU kernel driver"),
    ("radeon-module", "amdgpu_device_initialize: DRM version is 2.51.0 but this driver is only compatible with 3.x.x."),
    (
        "kernel-too-old",
        "amdgpu: DRM version is 3.40.0, but this driver is only compatible with 3.42.0 (kernel 5.15+) or later.",
    ),
    ("illegal-instruction", "Illegal instruction (core dumped)"),
    ("illegal-instruction", "traps: llama-cli[812] trap invalid opcode ip:55d1 sp:7ffc error:0"),
    ("ring-timeout", "[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring comp_1.0.1 timeout, but soft recovered"),
    ("ring-timeout", "amdgpu 0000:00:01.0: ring gfx timeout, signaled seq=7, emitted seq=9"),
    ("ring-timeout", "radv/amdgpu: The CS has been cancelled because the context is lost."),
    ("gpu-wedged", "amdgpu: GPU Recovery Failed: -62"),
    ("out-of-memory", "vk::Device::allocateMemory: ErrorOutOfDeviceMemory"),
    ("out-of-memory", "radv/amdgpu: Not enough memory for command submission."),
    ("buffer-limit", "Requested buffer size exceeds device memory allocation limit: ErrorOutOfDeviceMemory"),
    ("llvm-cannot-select", "LLVM ERROR: Cannot select: 0x1f00: i64,i64 = srl_parts"),
    ("llvm-cannot-select", "LLVM ERROR: Not supported instr: <MCInst 12>"),
    ("llvm-assertion", "MachineOperand.h:557: int64_t getImm() const: Assertion `isImm() && \"Wrong\"' failed."),
    ("llvm-mismatch", "pure virtual method called"),
    ("no-vulkan-hardware", "failed to translate tgsi opcode U2F to LLVM"),
    ("libc-too-old", "./x: /lib/libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by ./x)"),
    ("illegal-instruction", "zsh: illegal hardware instruction  ./llama-cli"),
    ("radeon-module", "amdgpu 0000:03:00.0: CIK support provided by radeon."),
    ("firmware-missing", "amdgpu 0000:03:00.0: firmware: failed to load amdgpu/hawaii_mc.bin (-2)"),
    ("firmware-missing", "amdgpu 0000:03:00.0: Direct firmware load for amdgpu/tonga_smc.bin failed with error -2"),
    ("firmware-missing", "[drm:amdgpu_pci_probe [amdgpu]] *ERROR* amdgpu requires firmware installed"),
    ("gpu-init-failed", "amdgpu: probe of 0000:03:00.0 failed with error -22"),
    ("gpu-init-failed", "[drm:amdgpu_device_init [amdgpu]] *ERROR* sw_init of IP block <gmc_v7_0> failed -12"),
    ("gpu-init-failed", "[drm:amdgpu_ring_test_helper [amdgpu]] *ERROR* ring sdma0 test failed (-110)"),
    ("mesa-too-old", "amdgpu: unknown (family_id, chip_external_rev): (152, 80)"),
    ("mesa-too-old", "amd: LLVM doesn't support gfx1013, bailing out..."),
    ("missing-driver", "ERROR: [Loader Message] Code 0 : vkCreateInstance: Found no drivers!"),
    ("missing-driver", "vulkaninfo.h:1:vkCreateInstance failed with ERROR_INCOMPATIBLE_DRIVER"),
    ("unknown-architecture", "llama_model_load: error loading model: unknown model architecture: 'novel'"),
    ("unknown-architecture", "error loading model vocabulary: unknown pre-tokenizer type: 'novel'"),
    ("bad-model", "gguf_init_from_file_impl: invalid magic characters: '<!DO', expected 'GGUF'"),
    ("bad-model", "gguf_init_from_file_ptr: failed to read key-value pairs"),
    ("bad-model", "llama_model_load: error loading model: missing tensor 'blk.0.attn_q.weight'"),
    ("no-device", "what():  vk::Instance::enumeratePhysicalDevices: ErrorInitializationFailed"),
    ("compiler-crash", "ACO ERROR:"),
    ("out-of-memory", "alloc_tensor_range: failed to allocate Vulkan0 buffer of size 1073741824"),
    ("host-out-of-memory", "Memory cgroup out of memory: Killed process 77 (llama-server) total-vm:9000000kB"),
    ("host-out-of-memory", "llama.service: A process of this unit has been killed by the OOM killer."),
    ("host-out-of-memory", "llama_model_load: error loading model: unable to allocate CPU_REPACK buffer"),
    ("host-out-of-memory", "terminate called after throwing an instance of 'std::bad_alloc'"),
    ("overheated", "amdgpu: [powerplay] GPU over temperature range detected on PCIe 3:0.0!"),
    ("vm-fault", "amdgpu 0000:03:00.0: amdgpu: [gfxhub0] retry page fault (src_id:0 ring:0 vmid:3 pasid:32770)"),
    ("vm-fault", "amdgpu 0000:03:00.0: GPU fault detected: 146 0x0000480c"),
    ("vm-fault", "radv: GPUVM fault detected at address 0x80010000."),
    ("ring-timeout", "radeon 0000:03:00.0: ring 0 stalled for more than 10240msec"),
    ("gpu-wedged", "amdgpu: [powerplay] failed to send pre message 15b ret is 65535"),
    ("gpu-wedged", "[drm:amdgpu_device_ip_resume_phase2 [amdgpu]] *ERROR* resume of IP block <gfx_v8_0> failed -110"),
    ("device-lost", "terminate called after throwing an instance of 'vk::DeviceLostError'"),
    ("device-lost", "[drm:gfx_v7_0_priv_inst_irq [amdgpu]] *ERROR* Illegal instruction in command stream"),
    ("device-lost", "amdgpu 0000:03:00.0: amdgpu: GPU reset begin!"),
    ("cpu-fallback", "load_tensors: offloaded 0/25 layers to GPU"),
    ("crash", "Segmentation fault (core dumped)"),
    ("crash", "llama.service: Main process exited, code=dumped, status=6/ABRT"),
    ("crash", "GGML_ASSERT: ggml.c:100: ne0 > 0"),
    ("crash", "pre-allocated tensor (cache_k_l2) in a buffer (Vulkan0) that cannot run the operation (SET_ROWS)"),
    ("radeon-module", "amdgpu 0000:02:00.0: amdgpu built without CIK support"),
    ("gpu-init-failed", "amdgpu 0000:06:00.0: trn=2 ACK should not assert! wait again !"),
    ("gpu-init-failed", "amdgpu 0000:06:00.0: amdgpu: gpu post error!"),
    ("gpu-init-failed", "*ERROR* amdgpu: ring 0 test failed (scratch(0xC040)=0xCAFEDEAD)"),
    ("gpu-wedged", "*ERROR* amdgpu: ring 5 test failed (scratch(0xC040)=0xFFFFFFFF)"),
    ("gpu-wedged", "amdgpu: Failed message: 0x9, input parameter: 0xf4, error code: 0xffffffff"),
    ("ring-timeout", "amdgpu 0000:02:00.0: amdgpu: ring sdma0 timeout, signaled seq=40, emitted seq=42"),
    ("bad-model", "error loading model: key llama.rope.dimension_sections has wrong array length; expected 4, got 2"),
    ("bad-model", "error loading model: key llama.block_count has wrong type str but expected type u32"),
    ("bad-model", "error loading model: error loading model hyperparameters: invalid n_rot: 3, expected 64"),
    ("bad-model", "error loading model: error loading model vocabulary: cannot find tokenizer merges in model file"),
    ("unsupported-device", "ggml_vulkan: device Vulkan1 does not support 16-bit storage."),
    ("unsupported-option", "llama_model_load: error loading model: device Vulkan0 does not support split buffers"),
    ("unsupported-option", "error loading model: LLAMA_SPLIT_MODE_TENSOR not implemented for architecture 'mamba'"),
    ("unsupported-option", "llama_init_from_model: quantized V cache requires flash_attn to be enabled"),
    ("model-not-found", "common_download_get_hf_plan: no GGUF files found in repository owner/model"),
    ("model-not-found", "common_download_get_hf_plan: file 'm.gguf' not found in repository"),
    ("model-not-found", "error: invalid HF repo format, expected <user>/<model>[:quant]"),
    ("model-not-found", "gguf_init_from_file: failed to open GGUF file 'm.gguf' (No such file or directory)"),
    ("download-failed", "Download 'http://127.0.0.1/m.gguf' failed with status code: 403"),
    ("disk-full", "llama_state_save_file: error saving session file: write error: No space left on device"),
    ("disk-full", "llama_state_save_file: error saving session file: write error: Input/output error"),
    ("disk-full", "llama_model_quantize: failed to quantize: basic_ios::clear: iostream error"),
];

const HEALTHY_LOG: &str = "WARNING: radv is not a conformant Vulkan implementation, testing use only.
ggml_vulkan: Found 2 Vulkan devices:
ggml_vulkan: 0 = AMD Jaguar (RADV KAVERI (LLVM 20.1.8)) (radv) | uma: 1 | fp16: 0
ggml_vulkan: 1 = llvmpipe (LLVM 15.0.6, 256 bits) (llvmpipe) | uma: 0
amdgpu 0000:00:01.0: amdgpu: ring gfx uses VM inv eng 0 on hub 0
amdgpu 0000:00:01.0: amdgpu: GPU reset(1) succeeded!
srv  update: waiting during a timeout, then retrying
srv  parse: string too long for timeout, ignoring
load_tensors: offloaded 31/31 layers to GPU
load_tensors: offloaded 10/31 layers to GPU
ERROR: [Loader Message] Code 0 : libLLVM.so.15: cannot open shared object file: No such file or directory
Device '/dev/dri/renderD129' is not using the AMDGPU kernel driver (VK_ERROR_INCOMPATIBLE_DRIVER)
radv/amdgpu: Failed to allocate a buffer:
ggml_vulkan: Failed to allocate pinned memory (Requested buffer size exceeds device buffer size limit: ErrorOutOfDeviceMemory)
warning: failed to mlock 4096-byte buffer (after previously locking 0 bytes): Cannot allocate memory
radeon 0000:03:00.0: SI support disabled by module param
amdgpu 0000:03:00.0: Direct firmware load for amdgpu/polaris10_k_mc.bin failed with error -2
amdgpu: [powerplay] failed to send message 148 ret is 0
[drm] Initialized amdgpu 3.57.0 for 0000:03:00.0 on minor 0
amdgpu 0000:03:00.0: psp v11.0: Failed to load firmware \"amdgpu/vega20_ta.bin\"
iwlwifi 0000:02:00.0: Direct firmware load for iwlwifi-8265-36.ucode failed with error -2
W: Possible missing firmware /lib/firmware/amdgpu/navi12_gpu_info.bin for module amdgpu
amdgpu: [powerplay] failed to send message 171 ret is 255
amdgpu: [powerplay] last message was failed ret is 254
amdgpu 0000:03:00.0: amdgpu: ring vcn_dec_0 timeout, signaled seq=12, emitted seq=13
get_repo_files: failed to resolve commit for owner/cached-model
systemd[1]: Failed to add /run to directory watch: No space left on device
browser[912]: segfault at 0 ip 00007f00 sp 00007ffc error 4 in libxul.so
";

fn list_causes_with_lines(findings: &[Finding]) -> Vec<(&str, u64)> {
    findings.iter().map(|finding| (finding.cause.name(), finding.line)).collect()
}

#[test]
fn a_healthy_log_has_no_findings() {
    assert_eq!(scan(HEALTHY_LOG.as_bytes()).unwrap(), []);
}

#[test]
fn each_line_has_exactly_one_cause() {
    for (cause, line) in FAULT_LINES {
        assert_eq!(list_causes_with_lines(&scan(line.as_bytes()).unwrap()), [(*cause, 1)], "{line}");
    }
}

#[test]
fn the_root_cause_comes_first_and_is_named() {
    let log = "ggml_vulkan: No devices found.\n/opt/x/libvulkan_radeon.so: libLLVM.so.19.1: cannot open shared object file\n\
        LLVM ERROR: Cannot select: 0x9b: i64,i64 = shl_parts";
    let findings = scan(log.as_bytes()).unwrap();
    assert_eq!(
        list_causes_with_lines(&findings),
        [("missing-library", 2), ("llvm-cannot-select", 3), ("cpu-fallback", 1)]
    );
    assert!(findings[0].remediation.contains("libLLVM.so.19.1") && findings[1].remediation.contains("shl_parts"));
}

fn find_cause_names(log: &str) -> Vec<&'static str> {
    scan(log.as_bytes()).unwrap().iter().map(|finding| finding.cause.name()).collect()
}

#[test]
fn an_effect_is_not_a_second_cause() {
    let logs = [
        ("device-lost", "what():  vk::Queue::submit: ErrorDeviceLost\nAborted (core dumped)"),
        ("buffer-limit", "Requested buffer size exceeds device limit\nfailed to allocate Vulkan0 buffer of size 9"),
        ("libc-too-old", "version `GLIBC_2.38' not found\nFailed loading library associated with ICD JSON x.so"),
        (
            "ring-timeout",
            "ring gfx timeout, signaled seq=1\nGPU reset begin!\nlast message was failed ret is 0\nGPU reset(1) succeeded!",
        ),
    ];
    for (cause, log) in logs {
        assert_eq!(find_cause_names(log), [cause]);
    }
}

#[test]
fn a_fault_after_successful_initialization_is_reported() {
    let log = "[drm] Initialized amdgpu 3.57.0\nlast message was failed ret is 0\nGPU Recovery Failed: -110";
    let findings = scan(log.as_bytes()).unwrap();
    assert_eq!((list_causes_with_lines(&findings), findings[0].count), (vec![("gpu-wedged", 2)], 2));
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct LogCase {
    name: String,
    causes: Vec<Cause>,
    log: String,
}

#[test]
fn multi_line_logs_give_exactly_the_expected_causes() {
    let cases: Vec<LogCase> = oldiron_util::yaml::parse(include_str!("logs.yaml")).unwrap();
    assert!(!cases.is_empty());
    let describe_mismatch = |case: &LogCase| {
        let actual = Vec::from_iter(scan(case.log.as_bytes()).unwrap().iter().map(|finding| finding.cause));
        (actual != case.causes).then(|| format!("{}: expected {:?}, got {actual:?}", case.name, case.causes))
    };
    assert_eq!(Vec::from_iter(cases.iter().filter_map(describe_mismatch)), [""; 0]);
}

#[test]
fn the_manual_lists_every_cause_with_its_remediation() {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/troubleshooting.md")).unwrap();
    let rows = Vec::from_iter(Cause::ALL.iter().map(|cause| format!("| `{cause}` | {} |", cause.get_remediation())));
    let table =
        page.lines().skip_while(|line| *line != "| Cause | Remediation |").skip(2).take_while(|line| !line.is_empty());
    assert!(table.eq(&rows), "the table of causes should be:\n{}", rows.join("\n"));
}

#[test]
fn reads_utf16() {
    let log: Vec<u8> = "\u{feff}ok\r\nIllegal instruction\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(list_causes_with_lines(&scan(log.as_slice()).unwrap()), [("illegal-instruction", 2)]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn typographic_characters_do_not_hide_a_cause(
        (cause, line) in prop::sample::select(FAULT_LINES),
        space in "\u{a0}|\u{2007}|\u{202f}| \u{200b}",
    ) {
        let pasted = line.replace(' ', &space).replace('\'', "\u{2019}");
        prop_assert_eq!(find_cause_names(&pasted), [cause]);
    }

    #[test]
    fn prefixes_escapes_and_invalid_bytes_do_not_change_the_cause(
        (cause, line) in prop::sample::select(FAULT_LINES),
        prefix in "|Jan 02 08:00:01 ps4 kernel: |\\[  12.345678\\] |> ",
        invalid_bytes in prop::collection::vec(0x80_u8..0xfe, 0..4),
        escape_index: prop::sample::Index,
        padding in prop_oneof![Just(0), 65_400_usize..65_540],
    ) {
        let (start, end) = line.split_at(escape_index.index(line.len()));
        let pasted = format!("{}{prefix}\x1b[1;31m{start}\x1b[0m{end}\r\n", ".".repeat(padding));
        let log = [b"first\r\n", &invalid_bytes[..], pasted.as_bytes()].concat();
        let findings = scan(log.as_slice()).unwrap();
        prop_assert_eq!(list_causes_with_lines(&findings)[0], (cause, 2));
    }
}
