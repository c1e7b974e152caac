//! A model that llama.cpp downloads is tested like one that `-m` names. The bundles suite tests the real downloader.

use std::process::Stdio;

use crate::support::*;

const DOWNLOAD: &str = "probe-settings --download";

/// The GPU computes the kernels of `rare.gguf` wrong, and already has a pass for runs without a model.
fn create_target() -> Target {
    let target = Target::create_mock();
    for file in ["common.gguf", "mmproj-common.gguf", "rare.gguf", "router.ini"] {
        target.write(&format!("hub/{file}"), "GGUF");
    }
    target.add_mock_rule("probe-logits gpu rare.gguf", miscompute(0.4, "q4_K, 3 columns"));
    target.create_completion().assert_success();
    target
}

#[test]
fn the_guard_tests_each_downloaded_model() {
    let target = create_target();
    for flags in [
        "llama-completion -hf NAME",
        "llama-completion -mu NAME",
        "llama-completion -dr NAME",
        "llama-server -hf common -hfd NAME",
        "llama-server -m TINY -hfd NAME",
        "llama-bench -hf common,NAME",
        "llama-bench -m TINY -hfr NAME",
    ] {
        target.command(&flags.replace("NAME", "common")).assert_success();
        assert_refused(&mut target.command(&flags.replace("NAME", "rare")), "wrong-answer");
    }
    assert_eq!(target.list_calls("probe-logits gpu common.gguf").len(), 1);
}

#[test]
fn the_tool_runs_offline_when_the_cache_resolves_to_the_same_files() {
    let target = create_target();
    let count_offline_flags = |line: &str| {
        target.command(line).assert_success();
        target.list_calls("").pop().unwrap().matches(" --offline").count()
    };
    let lines = ["llama-server -hf common", "llama-server -hf common --offline", "llama-bench -hf common"];
    assert_eq!(lines.map(count_offline_flags), [1; 3]);
    assert_eq!(target.list_calls(&format!("{DOWNLOAD} --offline")).len(), 1);
    // A router downloads the models of its preset later.
    assert_eq!(["llama-server -hf router", "llama-server -m TINY"].map(count_offline_flags), [0; 2]);
    target.write("hub/ambiguous", "");
    assert_eq!(count_offline_flags("llama-server -hf common"), 0);
}

#[test]
fn nothing_is_downloaded_for_a_run_that_loads_no_model() {
    let target = create_target();
    target.command("llama-server -hf common --help").assert_success();
    target.command("llama-server --models-dir models -hfd common").assert_success();
    target.command("ironctl run llama-cli -hf common --server-base URL").assert_success();
    target.command("ironctl check --device-only -- -hf common").assert_success();
    target.command("ironctl check -m SMOL -- -hf rare").assert_success();
    target.write("kernel.log", "amdgpu: GPU Recovery Failed: -110\n");
    assert_refused(&mut target.command("llama-server -hf common"), "gpu-wedged");
    assert_eq!(target.list_calls(DOWNLOAD).len(), 0);
    target.command("llama-server -hf common -dev none").assert_success();
    assert_eq!(target.list_calls(DOWNLOAD).len(), 1);
}

#[test]
fn a_download_has_no_stall_timeout_and_prints_only_to_standard_error() {
    let target = create_target();
    target.wrap_engine(r#"[ "$2" != --download ] || sleep 4"#);
    let outcome = target.command("ironctl check --json -- -hf common").env("OLDIRON_TIME_LIMIT", "3").assert_success();
    assert!(outcome.stderr.contains("Downloading common"), "{outcome:?}");
    assert_eq!(outcome.json()["passed"], true);
}

#[test]
fn a_download_ends_with_the_launcher() {
    let target = create_target();
    target.wrap_engine(r#"[ "$2" != --download ] || { echo $$ > pid; exec sleep 600; }"#);
    let mut launcher = target.command("llama-server -hf common").stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| target.read("pid").ends_with('\n') || launcher.try_wait().unwrap().is_some());
    let command_line = format!("/proc/{}/cmdline", target.read("pid").trim().parse::<u32>().unwrap());
    launcher.kill().unwrap();
    launcher.wait().unwrap();
    wait_until(|| std::fs::read(&command_line).unwrap_or_default().is_empty());
}

#[test]
fn a_failed_download_has_a_cause_and_starts_no_tool() {
    let target = create_target();
    for line in [
        "llama-server -hf typo",
        "llama-bench -hf common,typo",
        "ironctl check -- -hf typo",
        "ironctl check -- -m TINY -hfd typo",
    ] {
        target
            .command(line)
            .assert_exit_code(1)
            .assert_output_contains("(model-not-found)")
            .assert_output_contains("typo");
    }
    target.add_mock_rule(
        DOWNLOAD,
        Action::Exit { status: 1, log: "common_pull_file: error writing to file: blob".into() },
    );
    target.command("llama-server -hf common").assert_exit_code(1).assert_output_contains("(disk-full)");
    assert_eq!([target.list_calls("llama-server").len(), target.list_calls("llama-bench").len()], [0, 0]);
    target.create_completion().assert_success();
}

#[test]
fn check_warm_and_report_take_the_model_from_the_server_flags() {
    let target = create_target();
    for (index, flags) in ["-hf common", "-m hub/common.gguf"].into_iter().enumerate() {
        let check = target.command(&format!("ironctl check --json -- {flags}")).assert_success().json();
        let report = target.command(&format!("ironctl report -- {flags}")).assert_success().json();
        for steps in [&check["steps"], &report["check"]["steps"]] {
            assert_eq!(steps.as_array().unwrap().last().unwrap()["name"], "text");
        }
        assert_eq!(target.list_calls("probe-text gpu common.gguf").len(), 2 * (index + 1));
    }
    assert_eq!(target.list_calls(DOWNLOAD).len(), 2, "one for each command");
    target.command("ironctl warm -- -hf common").assert_success();
    assert_eq!(target.list_calls("warm mmproj-common.gguf").len(), 1);
    assert_eq!(target.list_calls("warm common.gguf").len(), 1);

    target.command("ironctl warm -- -ub 8").assert_exit_code(1).assert_output_contains("no model");
    target.command("ironctl check -- -m absent.gguf").assert_exit_code(1).assert_output_contains("absent.gguf");
    target.command("ironctl check -- -hf router").assert_exit_code(1).assert_output_contains("preset");
    for flags in ["-hf rare", "-hf common -hfd rare", "-m TINY -md hub/rare.gguf"] {
        let check = target.command(&format!("ironctl check --json -- {flags}")).assert_exit_code(1).json();
        assert_eq!(check["failure"]["cause"], "wrong-answer", "{flags}");
    }
}
