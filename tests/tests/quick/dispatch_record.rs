//! Which runs give the engine a dispatch record, and so have their graphs verified.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use oldiron_protocol::CONFIG_VARIABLE;
use serde_json::json;

use crate::support::*;

const FIELD: &str = "dispatch_record_file";

fn get_record_path(target: &Target, command: &mut Command) -> PathBuf {
    command.assert_success();
    target.get_call_variable("llama-completion", FIELD).expect("a guarded run has a dispatch record").into()
}

#[test]
fn only_guarded_gpu_runs_have_a_record() {
    let target = Target::create_mock_ps4();
    target.write("prompts.txt", "one");
    // Each case is a command, the words of one of its engine calls, and whether that call has a record.
    let cases = [
        ("llama-completion -m SMOL", "llama-completion", true),
        ("llama-bench -m SMOL", "llama-bench", true),
        ("llama-server -m SMOL -md TINY", "llama-server", true),
        ("llama-server -m SMOL -dev none -devd Vulkan0", "llama-server", true),
        ("ironctl run llama-mtmd-cli -m SMOL --mmproj TINY", "llama-mtmd-cli", true),
        ("ironctl run ggml-rpc-server", "ggml-rpc-server", true),
        ("ironctl batch prompts.txt -m SMOL", "request", true),
        ("ironctl check -m SMOL", "probe-text gpu", true),
        ("ironctl bench -m SMOL", "llama-bench kernels=upstream", true),
        ("ironctl tune -m SMOL", "llama-bench", true),
        ("ironctl check -m SMOL", "probe-text none", false),
        ("ironctl check -m SMOL", "probe-logits gpu", false),
        ("ironctl bench -m SMOL", "llama-bench none", false),
        ("ironctl warm SMOL", "warm", false),
        ("ironctl run --unchecked llama-completion -m SMOL", "llama-completion", false),
        ("llama-completion -m SMOL -dev none", "llama-completion", false),
    ];
    for (line, words, expected) in cases {
        target.write(mock::CALLS_FILE, "");
        target.command(line).env(CONFIG_VARIABLE, json!({ FIELD: "inherited" }).to_string()).assert_success();
        let record = target.get_call_variable(words, FIELD);
        assert_eq!(record.is_some(), expected, "{line}: {words}");
        assert!(record.is_none_or(|path| Path::new(&path).starts_with(target.path("state/oldiron"))), "{line}");
    }
}

#[test]
fn a_router_child_has_the_record_of_its_own_settings() {
    let target = Target::create_mock_ps4();
    let expected = get_record_path(&target, target.create_completion().env("OLDIRON_KERNELS", "upstream"));
    let child = r#"OLDIRON_KERNELS=upstream OLDIRON_DEFAULTED= exec "${0%/*}/../bin/llama-server" -m child"#;
    target.wrap_engine(&format!(r#"[ "$1 $2" != "llama-server --models-dir" ] || {child}"#));
    target.command("llama-server --models-dir models").assert_success();
    let record = PathBuf::from(target.get_call_variable("llama-server child", FIELD).unwrap());
    assert_eq!(record.file_name(), expected.file_name());
}

#[test]
fn the_record_depends_on_the_bundle_the_kernel_variables_and_the_evidence() {
    let target = Target::create_mock_ps4();
    let first = get_record_path(&target, &mut target.create_completion());
    assert!(first.parent().unwrap().is_dir());
    for (name, value) in [("OLDIRON_BOOT_ID", "next"), ("LLAMA_ARG_UBATCH", "8"), ("OLDIRON_TIME_LIMIT", "900")] {
        assert_eq!(get_record_path(&target, target.create_completion().env(name, value)), first, "{name}");
    }
    for (name, value) in [
        ("OLDIRON_KERNELS", "always"),
        ("OLDIRON_MAX_WORKGROUP_SIZE", "256"),
        ("ACO_DEBUG", "flat"),
        ("LD_PRELOAD", "/absent/liboldiron_emulator.so"),
    ] {
        assert_ne!(get_record_path(&target, target.create_completion().env(name, value)), first, "{name}");
    }
    target.reseal();
    assert_ne!(get_record_path(&target, &mut target.create_completion()), first);
}

#[test]
fn a_new_bundle_removes_the_records_of_bundles_unused_for_90_days() {
    let target = Target::create_mock();
    let run_release = |release: &str| {
        target.write("my bundle/licenses/release", release);
        target.reseal();
        get_record_path(&target, &mut target.create_completion())
    };
    let records = [("unused", 91), ("recent", 89), ("used again", 91)].map(|(release, age_days)| {
        let record = run_release(release);
        fs::write(&record, "passed 0123456789abcdef\n").unwrap();
        (record, SystemTime::now() - Duration::from_secs(age_days * 24 * 3600))
    });
    for (record, modified) in &records {
        File::open(record.parent().unwrap()).unwrap().set_modified(*modified).unwrap();
    }
    run_release("used again");
    run_release("new");
    assert_eq!(records.map(|(record, _)| record.exists()), [false, true, true]);
}

#[test]
fn check_and_report_show_the_failed_dispatches() {
    const OF_RUN: &str = "MUL_MAT+RMS_NORM q8_0 768x768";
    const OF_CHECK: &str = "FLASH_ATTN_EXT head size 96";
    let target = Target::create_mock_ps4();
    for line in ["passed 00000000000000aa", &format!("failed 00000000000000bb {OF_RUN}"), "failed 0000"] {
        target.add_mock_rule("llama-completion", Action::RecordDispatch(line.into()));
    }
    target.add_mock_rule("probe-text gpu", Action::RecordDispatch(format!("failed 00000000000000cc {OF_CHECK}")));
    target.create_completion().assert_success();
    target.create_completion().assert_success();
    target.command("ironctl check").assert_success().assert_output_contains(OF_RUN);
    let expected = json!([OF_RUN, OF_CHECK]);
    assert_eq!(target.command("ironctl check -m SMOL --json").assert_success().json()["failed_dispatches"], expected);
    assert_eq!(target.command("ironctl report").assert_success().json()["check"]["failed_dispatches"], expected);
    let with_upstream =
        target.command("ironctl check --json").env("OLDIRON_KERNELS", "upstream").assert_success().json();
    assert_eq!(with_upstream["failed_dispatches"], json!([]));

    // They stay in the result of a check that falls back to llama.cpp's kernels.
    target.clear_mock_rules();
    target.add_mock_rule("probe-logits gpu kernels=own", miscompute(0.4, "batch"));
    assert_eq!(target.command("ironctl check --json").assert_success().json()["failed_dispatches"], expected);
}

#[test]
fn a_gpu_fault_discards_the_record_of_its_run() {
    let target = Target::create_mock_ps4();
    target.add_mock_rule("llama-completion", Action::RecordDispatch("failed 00000000000000bb MUL_MAT".into()));
    let record = get_record_path(&target, &mut target.create_completion());
    assert!(record.exists());
    target.add_mock_rule("llama-completion", Action::Fault("wrong-result".into()));
    target.create_completion().assert_exit_code(GPU_FAULT);
    assert!(!record.exists());
}
