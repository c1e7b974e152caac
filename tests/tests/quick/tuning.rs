use oldiron_formats::tuning::Tuning;

use crate::support::*;

const FILE: &str = "state/oldiron/tuning-software.json";

#[test]
fn tune_selects_the_fastest_correct_settings_and_never_retries_a_hang() {
    // Three settings are faster than the default: one is wrong, one hangs the machine, and one is correct.
    let target = Target::create_mock();
    target.add_mock_rule("llama-bench off", Action::Speed(99.0));
    target.add_mock_rule("probe-logits gpu flash_attention=off", miscompute(1.0, "batch"));
    target.add_mock_rule("probe-logits gpu GGML_VK_MAX_NODES_PER_SUBMIT=16", Action::SignalParent("KILL".into()));
    target.add_mock_rule("llama-bench -ub 64 LLAMA_ARG_UBATCH=64", Action::Speed(20.0));
    target.add_mock_rule("llama-bench", Action::Work(1.0));
    let tune = |limit| target.command("ironctl tune -m TINY").env("OLDIRON_RUN_LIMIT", limit).capture_outcome();
    assert_eq!(tune("none").assert_output_contains("FLASH_ATTN=off: rejected (wrong-answer)").code, None);
    assert_eq!(tune("1").assert_output_contains("UBATCH=64: not tried").code, Some(REBOOT_REQUIRED));
    tune("2").assert_output_contains("never finished").assert_output_contains("best: llvm LLAMA_ARG_UBATCH=64;");
    assert_eq!(target.list_calls("probe-devices GGML_VK_MAX_NODES_PER_SUBMIT=16").len(), 1);

    let is_tuned = || {
        target.create_completion().assert_success();
        target.list_calls("llama-completion").pop().unwrap().contains("UBATCH=64")
    };
    assert!(!is_tuned());
    target.command("ironctl tune --apply").assert_success();
    assert!(is_tuned());
    target.command("ironctl tune --reset").assert_success();
    assert!(!is_tuned());
}

#[test]
fn an_interrupted_trial_is_tried_again() {
    let target = Target::create_mock();
    target.add_mock_rule("probe-text gpu flash_attention=off", Action::SignalParent("TERM".into()));
    assert_eq!(target.command("ironctl tune -m TINY").capture_outcome().code, None);
    target.clear_mock_rules();
    target.command("ironctl tune -m TINY").assert_success().assert_output_contains("FLASH_ATTN=off: right");
}

#[test]
fn the_host_settings_are_always_retried() {
    let target = Target::create_mock();
    target.add_mock_rule("probe-text gpu", Action::SignalParent("KILL".into()));
    assert_eq!(target.command("ironctl tune -m TINY").capture_outcome().code, None);
    target.clear_mock_rules();
    target
        .command("ironctl tune -m TINY")
        .assert_success()
        .assert_output_contains("UBATCH=64: right, 10.00 and 10.00 tokens/s\nllvm: right")
        .assert_output_contains("best: llvm;");
}

#[test]
fn a_corrupt_tuning_file_is_ignored_and_backed_up() {
    let target = Target::create_mock();
    target.write(FILE, "{\"version\": 1, \"appl");
    target.create_completion().args(["--device", "none"]).assert_success();
    let damaged = target.create_completion().assert_success();
    target.command("ironctl tune --reset").assert_success();
    target.create_completion().assert_success().assert_lacks("using the host's settings", &damaged);
    assert_eq!(target.read(&FILE.replace("json", "unreadable")), "{\"version\": 1, \"appl");
}

#[test]
fn the_other_choice_of_each_ps4_default_can_be_tried() {
    let target = Target::create_mock_ps4();
    let safe = target
        .command("ironctl tune -m TINY")
        .assert_success()
        .assert_output_contains("aco: right")
        .assert_output_contains("FLASH_ATTN=on: right");
    safe.assert_output_contains("RADV_CACHED_SPILL=1: right");
    assert_eq!(target.list_calls("ACO_DEBUG=flat").len(), 0);
    assert_eq!(target.list_calls("llama-bench RADV_DEBUG=llvm").len(), 0);
    target
        .command("ironctl tune -m TINY --risky")
        .assert_success()
        .assert_output_contains("aco ACO_DEBUG=flat: right")
        .assert_output_contains("-nocompute: right")
        .assert_output_contains("llvm RADV_LLVM_SCRATCH=1: right");
    assert_eq!(target.list_calls("llama-bench RADV_DEBUG=llvm").len(), 1);
    assert_eq!(target.list_calls("llama-bench ACO_DEBUG=flat").len(), 1);
}

#[test]
fn an_explicit_setting_is_not_tuned() {
    let target = Target::create_mock();
    target.write("config/llama.cpp/config.ini", "flash-attn = on");
    target.command("ironctl tune -m TINY").assert_success();
    let tuning: Tuning = serde_json::from_str(&target.read(FILE)).unwrap();
    let was_tried = |name: &str| tuning.trials.iter().any(|trial| trial.settings.env.contains_key(name));
    assert_eq!(["LLAMA_ARG_UBATCH", "LLAMA_ARG_FLASH_ATTN"].map(was_tried), [true, false]);
}
