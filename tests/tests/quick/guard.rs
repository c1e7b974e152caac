//! When the guard tests, and when it refuses.

use std::fs;

use crate::support::*;

const ON_GPU: &str = "probe-logits gpu";
const CONFIG: &str = "config/llama.cpp/config.ini";

/// Only `-fa off -ub 1` gives correct results on it.
fn create_target_with_wrong_batches() -> Target {
    let target = Target::create_mock();
    for unsafe_setting in ["flash_attention=auto", "flash_attention=on", "ubatch_size=512"] {
        target.add_mock_rule(&format!("{ON_GPU} {unsafe_setting}"), miscompute(1.0, "batch"));
    }
    target
}

#[test]
fn the_self_test_runs_once_in_a_boot() {
    let target = Target::create_mock();
    std::thread::scope(|scope| [(); 2].map(|()| scope.spawn(|| target.create_completion().assert_success())).len());
    assert_eq!(target.list_calls(ON_GPU).len(), 1, "two first runs make one test");
    target.assert_uses_cached_pass(target.create_completion().args(["-c", "256"]).env("TERM", "another"));
    target
        .create_completion()
        .env("OLDIRON_BOOT_ID", "next")
        .assert_success()
        .assert_output_contains(SELF_TEST_MESSAGE);

    // Changing a bundle's files invalidates the pass.
    fs::remove_file(target.bundle("lib/libdrm.so.2")).unwrap();
    assert_refused(&mut target.create_completion(), "missing-library").assert_output_contains("libdrm.so.2");
    fs::remove_file(target.bundle("driver/libvulkan_lvp.so")).unwrap();
    assert_refused(&mut target.create_completion(), "missing-driver");
}

#[test]
fn a_pass_covers_only_its_settings_however_they_were_given() {
    let target = create_target_with_wrong_batches();
    assert_refused(&mut target.create_completion(), "wrong-answer")
        .assert_output_contains("`batch`")
        .assert_output_contains("-fa auto -ub 512");
    target
        .create_completion()
        .envs([("LLAMA_ARG_FLASH_ATTN", "off"), ("LLAMA_ARG_UBATCH", "1")])
        .assert_success()
        .assert_output_contains(SELF_TEST_MESSAGE);
    assert_refused(&mut target.create_completion(), "wrong-answer");

    target.assert_uses_cached_pass(target.create_completion().args(["-fa", "off", "-ub", "1"]));
    target.assert_uses_cached_pass(target.create_completion().args(["-fa", "off", "-b", "1"]));
    target.write(CONFIG, "flash-attn = off\nubatch-size = 1");
    target.assert_uses_cached_pass(&mut target.create_completion());
    assert_refused(target.create_completion().args(["-fa", "on"]), "wrong-answer");
}

#[test]
fn a_pass_under_tuned_settings_does_not_cover_the_defaults() {
    let target = create_target_with_wrong_batches();
    let applied = r#"{"compiler": "llvm", "env": {"LLAMA_ARG_FLASH_ATTN": "off", "LLAMA_ARG_UBATCH": "1"}}"#;
    target.write(
        "state/oldiron/tuning-software.json",
        &format!(r#"{{"version": 1, "trials": [], "applied": {applied}}}"#),
    );
    target.create_completion().assert_success();
    assert_refused(target.create_completion().args(["-fa", "on"]), "wrong-answer");
    target.command("ironctl tune --reset").assert_success();
    assert_refused(&mut target.create_completion(), "wrong-answer");
}

#[test]
fn each_kernel_setting_needs_its_own_pass() {
    let target = Target::create_mock();
    target.create_completion().assert_success();
    for name in ["RADV_PERFTEST", "ACO_DEBUG", "NIR_DEBUG", "GGML_VK_DISABLE_FUSION"] {
        target.create_completion().env(name, "1").assert_success().assert_output_contains(SELF_TEST_MESSAGE);
    }
    target.create_completion().args(["-ctk", "q8_0"]).assert_success().assert_output_contains(SELF_TEST_MESSAGE);
    assert_eq!(target.list_calls("probe-logits cache_type_k=q8_0").len(), 2, "on the GPU and on the CPU");
}

#[test]
fn the_kernels_of_each_model_are_tested() {
    let target = Target::create_mock();
    target.write("rare.gguf", "GGUF");
    target.add_mock_rule("probe-logits gpu rare.gguf", miscompute(0.4, "q4_K, 3 columns"));
    target.command("llama-completion -m SMOL").assert_success();
    assert_refused(&mut target.command("llama-completion -m rare.gguf"), "wrong-answer")
        .assert_output_contains("q4_K, 3 columns");
    assert_refused(&mut target.command("llama-server -m SMOL -md rare.gguf"), "wrong-answer");
}

#[test]
fn llama_bench_is_tested_in_each_combination() {
    let target = create_target_with_wrong_batches();
    target.command("llama-bench -m TINY -fa 0 -ub 1,2").assert_success();
    assert_eq!(target.list_calls(ON_GPU).len(), 2);
    assert_refused(&mut target.command("llama-bench -m TINY -fa 0,1 -ub 1"), "wrong-answer");
    // It reads no variables.
    assert_refused(target.command("llama-bench -m TINY -fa 0").env("LLAMA_ARG_UBATCH", "1"), "wrong-answer");
}

#[test]
fn a_failed_check_blocks_the_gpu_until_one_passes() {
    let target = Target::create_mock();
    target.create_completion().assert_success();
    target.write("my bundle/driver/libvulkan_lvp.so", "damaged");
    target
        .command("ironctl check")
        .assert_exit_code(1)
        .assert_output_contains("(damaged-file): driver/libvulkan_lvp.so has changed");
    fs::remove_dir_all(target.path("cache")).unwrap();
    assert_refused(target.create_completion().env("OLDIRON_BOOT_ID", "next"), "damaged-file")
        .assert_output_contains("once `ironctl check` passes");
    target.command("ironctl bench -m TINY").assert_exit_code(1).assert_output_contains("(damaged-file)");
    target.create_completion().args(["--device", "none"]).assert_success();

    target.write("my bundle/driver/libvulkan_lvp.so", "mock");
    target.command("ironctl check --device-only").assert_success();
    assert_refused(&mut target.create_completion(), "damaged-file");
    target.command("ironctl check").assert_success();
    target.assert_uses_cached_pass(&mut target.create_completion());
}

#[test]
fn the_guard_is_as_strict_as_a_check() {
    let target = Target::create_mock();
    target.add_mock_rule(ON_GPU, miscompute(0.4, "batch"));
    assert_refused(&mut target.create_completion(), "wrong-answer");
    target
        .command("ironctl check")
        .assert_exit_code(1)
        .assert_output_contains("ok    one token")
        .assert_output_contains("FAIL  batch");
    target.create_completion().env("OLDIRON_UNCHECKED", "1").assert_success();
}

#[test]
fn a_check_takes_flags() {
    let target = create_target_with_wrong_batches();
    target.command("ironctl check").assert_exit_code(1);
    target.command("ironctl check -- -fa off -ub 1").assert_success();
    target.assert_uses_cached_pass(target.create_completion().args(["-fa", "off", "-ub", "1"]));
    assert_refused(&mut target.create_completion(), "wrong-answer");
}

#[test]
fn a_check_with_an_unsupported_option_does_not_block_the_gpu() {
    let target = Target::create_mock();
    let log = "llama_init_from_model: quantized V cache requires flash_attn to be enabled";
    target.add_mock_rule("probe-logits cache_type_v=q8_0", Action::Exit { status: 1, log: log.into() });
    target
        .command("ironctl check -- -fa off -ctv q8_0")
        .assert_exit_code(1)
        .assert_output_contains("(unsupported-option)");
    target.create_completion().assert_success();
}

#[test]
fn a_wedge_in_the_kernel_log_blocks_the_gpu() {
    let target = Target::create_mock();
    target.create_completion().assert_success();
    target.write("kernel.log", "amdgpu: ring gfx timeout, but soft recovered\n");
    target.create_completion().assert_success().assert_output_contains(SELF_TEST_MESSAGE);
    target.write("kernel.log", "amdgpu: ring gfx timeout, signaled seq=1\namdgpu: GPU Recovery Failed: -110\n");
    assert_refused(&mut target.create_completion(), "gpu-wedged");
    target.command("ironctl check").assert_exit_code(1).assert_output_contains("(gpu-wedged)");

    // A reboot clears the wedge.
    target.write("kernel.log", "");
    target
        .create_completion()
        .env("OLDIRON_BOOT_ID", "next")
        .assert_success()
        .assert_output_contains(SELF_TEST_MESSAGE);
}

#[test]
fn a_fault_prints_its_remediation_and_invalidates_the_pass() {
    let target = Target::create_mock();
    target.add_mock_rule("llama-completion", Action::Fault("vm-fault".into()));
    let outcome = target.create_completion().assert_exit_code(GPU_FAULT).assert_output_contains("stopped (vm-fault)");
    assert!(outcome.stderr.ends_with("send `ironctl report`.\n"), "{outcome:?}");
    target.clear_mock_rules();
    target.create_completion().assert_success().assert_output_contains(SELF_TEST_MESSAGE);

    target.add_mock_rule(ON_GPU, Action::Fault("ring-timeout".into()));
    target.command("ironctl check").assert_exit_code(1).assert_output_contains("(ring-timeout): injected by the test");
}

#[test]
fn compile_events_reset_the_stall_timeout_and_a_hang_times_out() {
    let target = Target::create_mock();
    target.add_mock_rule(ON_GPU, Action::CompileShaders(20));
    let check = || target.command("ironctl check").env("OLDIRON_TIME_LIMIT", "3").capture_outcome();
    check().assert_output_contains("passed on software Vulkan");
    target.clear_mock_rules();
    target.add_mock_rule(ON_GPU, Action::Hang);
    check().assert_output_contains("(stall)");
}

#[test]
fn the_emulator_stays_preloaded_and_sets_the_evidence() {
    let target = Target::create_mock_ps4();
    target.wrap_engine(r#"echo "$LD_PRELOAD" > preloaded"#);
    let (emulator, shim) = ("/e/liboldiron_emulator.so", "/s/libamdgpu_noop_drm_shim.so");
    let evidence = |preloads: String| {
        target.command("ironctl check --json").env("LD_PRELOAD", preloads).assert_success().json()["evidence"].take()
    };
    assert_eq!(evidence(format!("{emulator}:/other.so:{shim}")), "emulated");
    assert_eq!(target.read("preloaded"), format!("{emulator}:{shim}\n"));
    assert_eq!(evidence(shim.into()), "simulated-gpu");
    assert_eq!(evidence("".into()), "target");
}
