//! A GPU fault during a run: no result computed after it is output.

mod clients;
mod kernel_log;
mod long_operations;
mod wrong_results;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::server::{Server, get_test_model};
use crate::support::*;

const SOFT_RECOVERY: &str = "amdgpu 0000:04:00.0: amdgpu: ring gfx timeout, but soft recovered\n";
const VM_FAULT: &str = "amdgpu 0000:04:00.0: amdgpu: GPU fault detected: 146 0x0c80440c for process llama pid 7\n";
const HARMLESS: &str = "usb 1-1: new high-speed USB device number 2 using xhci_hcd\n";
/// Far longer than any test waits.
const ENDLESS: &str = "llama-completion -m TINY -p hello -c 32768 -n 32000 --ignore-eos -no-cnv";

pub fn on_emulated_gpu(inner: &Command) -> Command {
    wrap_command(&[get_fixture("emu/bin/emulate")], inner)
}

fn append_kernel_log(target: &Target, line: &str) {
    File::options()
        .create(true)
        .append(true)
        .open(target.path("kernel.log"))
        .unwrap()
        .write_all(line.as_bytes())
        .unwrap();
}

/// Runs `command` until its completion of `hello` has started, calls `event`, and waits for the command to exit.
fn run_with_injected_event(target: &Target, command: &mut Command, event: impl FnOnce()) -> Outcome {
    let file = |name| File::create(target.path(name)).unwrap();
    let mut run =
        BackgroundProcess(command.stdin(Stdio::null()).stdout(file("out")).stderr(file("err")).spawn().unwrap());
    let has_begun = || target.read("out").split_once("hello").is_some_and(|(_, answer)| answer.len() > 8);
    wait_until(|| has_begun() || run.0.try_wait().unwrap().is_some());
    event();
    let code = run.0.wait().unwrap().code();
    Outcome { code, stdout: target.read("out"), stderr: target.read("err") }
}

/// Asserts the exit code of a GPU fault, and that the last lines of standard error name `cause`.
#[track_caller]
fn assert_stopped(outcome: &Outcome, cause: &str) {
    let last_lines: Vec<&str> = outcome.stderr.lines().rev().take(3).collect();
    let names_cause = last_lines.iter().any(|line| line.contains(&format!("stopped ({cause})")));
    assert!(outcome.code == Some(GPU_FAULT) && names_cause, "{outcome:#?}");
}

/// As a user of Linux 6.7 who may not read the kernel log.
fn run_on_faulty_gpu(target: &Target, line: &str, fault: &str) -> Command {
    let run = target.command(&format!("ironctl run --unchecked {line}"));
    let mut command = on_emulated_gpu(&wrap_command(&["env", "AMDGPU_SIM_DRM_MINOR=55"], &run));
    command.env("AMDGPU_EMU_FAULT", fault).env("OLDIRON_KERNEL_LOG", "/dev/null");
    command
}

#[test]
fn a_fault_in_the_kernels_log_stops_a_completion() {
    let target = Target::from_fixture("liverpool");
    for (line, cause) in [(SOFT_RECOVERY, "ring-timeout"), (VM_FAULT, "vm-fault")] {
        let outcome = run_with_injected_event(&target, &mut on_emulated_gpu(&target.command(ENDLESS)), || {
            append_kernel_log(&target, line)
        });
        assert_stopped(&outcome, cause);
        // The earlier fault does not stop this run, but it has invalidated the cached pass.
        outcome.assert_output_contains("testing the GPU");
    }
}

#[test]
fn a_fault_in_the_kernels_log_stops_a_chat() {
    let target = Target::from_fixture("liverpool");
    let chat = target.command("llama-cli -m TINY -p hello -c 32768 -n 32000 --ignore-eos --single-turn --simple-io");
    assert_stopped(
        &run_with_injected_event(&target, &mut on_emulated_gpu(&chat), || append_kernel_log(&target, SOFT_RECOVERY)),
        "ring-timeout",
    );
}

#[test]
fn the_log_is_followed_when_it_is_rotated_or_emptied() {
    let target = Target::from_fixture("liverpool");
    let rotate = || fs::rename(target.path("kernel.log"), target.path("kernel.log.1")).unwrap();
    let empty = || target.write("kernel.log", "");
    for replace in [&rotate as &dyn Fn(), &empty] {
        target.write("kernel.log", HARMLESS);
        let outcome = run_with_injected_event(&target, &mut on_emulated_gpu(&target.command(ENDLESS)), || {
            replace();
            append_kernel_log(&target, &format!("{SOFT_RECOVERY}{HARMLESS}"));
        });
        assert_stopped(&outcome, "ring-timeout");
    }
}

#[test]
fn a_batch_keeps_no_answer_that_was_computed_across_a_fault() {
    let target = Target::from_fixture("liverpool-aco");
    target.write("p.txt", &(0..100).map(|number| format!("prompt {number}\n")).collect::<String>());
    let mut batch = on_emulated_gpu(&target.command("ironctl batch p.txt -m TINY --raw -n 50 -- --ignore-eos"));
    let answers = || target.read("p.results.jsonl").lines().count();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| batch.assert_failure());
        wait_until(|| answers() > 0);
        append_kernel_log(&target, VM_FAULT);
        let before_the_fault = answers();
        running.join().unwrap().assert_output_contains("vm-fault");
        // One may have been computed, and not yet written.
        assert!(answers() <= before_the_fault + 1);
    });
}

#[test]
fn a_faulted_server_responds_503_with_the_cause_and_exits() {
    let target = Target::from_fixture("liverpool");
    let mut server = Server::start(&mut on_emulated_gpu(&target.command("llama-server -m TINY -c 32768 -np 1")));
    append_kernel_log(&target, HARMLESS);
    assert_eq!(server.post("completion", json!({ "prompt": "a", "n_predict": 4 })).status, 200);

    let reply = std::thread::scope(|scope| {
        let request = scope.spawn(|| server.generate_endlessly());
        server.wait_until_busy();
        append_kernel_log(&target, SOFT_RECOVERY);
        request.join().unwrap()
    });
    for reply in [reply, server.get("health")] {
        assert_eq!((reply.status, &reply.body["error"]["type"]), (503, &json!("gpu_fault")), "{}", reply.body);
        assert!(reply.body["error"]["message"].as_str().unwrap().starts_with("ring-timeout: "));
    }
    assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
}

#[test]
fn an_idle_server_detects_a_fault() {
    let target = Target::from_fixture("liverpool");
    let mut server = Server::start(&mut on_emulated_gpu(&target.command("llama-server -m TINY -c 512")));
    append_kernel_log(&target, VM_FAULT);
    assert_eq!(server.get("health").status, 503);
    assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
}

#[test]
fn a_server_reports_a_lost_device() {
    let target = Target::from_fixture("liverpool");
    let mut command = on_simulated_gpu(&target.command("ironctl run --unchecked llama-server -m TINY -c 32768 -np 1"));
    let mut server = Server::start(command.env("AMDGPU_SIM_LOSE_AFTER", "500"));
    for reply in [server.generate_endlessly(), server.get("health")] {
        assert!(reply.body["error"]["message"].as_str().unwrap().starts_with("device-lost: "), "{}", reply.body);
    }
    assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
}

#[test]
fn a_router_tests_the_gpu_again_before_the_next_load() {
    let target = Target::from_fixture("liverpool");
    fs::create_dir(target.path("models")).unwrap();
    copy_tree(&target.bundle("share/self-test.gguf"), &target.path("models/tiny.gguf"));
    target.wrap_engine(r#"[ "$1 $3" != "probe-logits gpu" ] || { echo tested >> tests; [ ! -e broken ] || exit 1; }"#);
    let router = Server::start(&mut on_emulated_gpu(&target.command("llama-server --models-dir models -c 512")));
    let ask = || router.post("completion", json!({ "model": "tiny", "prompt": "a", "n_predict": 4 })).status;
    assert_eq!(ask(), 200);

    let tests_before = target.read("tests");
    append_kernel_log(&target, SOFT_RECOVERY);
    target.write("broken", "");
    assert_eq!(ask(), 503);
    wait_until(|| router.get("models").body["data"][0]["status"]["exit_code"] == GPU_FAULT);
    assert_ne!(ask(), 200, "a child ran on a GPU that fails its test");
    assert_ne!(target.read("tests"), tests_before);
}

#[test]
fn the_driver_reports_faults_when_the_log_is_unreadable() {
    let target = Target::from_fixture("liverpool");
    let line = "llama-completion -m TINY -p hello -c 512 -n 100 --temp 0 --ignore-eos -no-cnv";
    let expected_text = run_on_faulty_gpu(&target, line, "timeout@1000000").assert_success().stdout;
    for (kind, cause) in [("timeout", "ring-timeout"), ("reset", "device-lost"), ("vm-fault", "vm-fault")] {
        let outcome = run_on_faulty_gpu(&target, line, &format!("{kind}@100")).capture_outcome();
        assert_stopped(&outcome, cause);
        let printed = outcome.stdout.trim_end();
        assert!(
            printed.len() > " hello".len() && expected_text.starts_with(printed),
            "{kind}: {printed:?} of {expected_text:?}"
        );
    }
}

#[test]
fn a_hung_gpu_times_out() {
    let target = Target::from_fixture("liverpool");
    assert_stopped(
        &run_on_faulty_gpu(&target, ENDLESS, "hang@100").env("OLDIRON_TIME_LIMIT", "5").capture_outcome(),
        "stall",
    );
}

#[test]
fn the_engine_reads_only_the_stall_timeout_that_the_launcher_parsed() {
    let target = Target::from_fixture("liverpool");
    target.override_engine_config(r#""stall_timeout_ms": 3500"#);
    let outcome = run_on_faulty_gpu(&target, ENDLESS, "hang@100").env("OLDIRON_TIME_LIMIT", "60").capture_outcome();
    assert_stopped(&outcome, "stall");
    // The watchdog counts its own ticks, so the number does not depend on the machine's load.
    outcome.assert_output_contains("finished no work for 4 s");
}

#[test]
fn numbers_that_are_not_finite_stop_a_run() {
    let target = Target::from_fixture("liverpool");
    for device in ["Vulkan0", "none"] {
        let mut complete = target.command("llama-completion -p hello -c 512 -n 4 -no-cnv --no-display-prompt --device");
        let outcome = on_emulated_gpu(complete.args([device, "-m"]).arg(get_test_model("nan"))).capture_outcome();
        assert_stopped(&outcome, "not-finite");
        assert_eq!(outcome.stdout.trim(), "");
    }
    let mut command = target.command("llama-server --embeddings --no-warmup -m");
    let mut server = Server::start(&mut on_emulated_gpu(command.arg(get_test_model("nan-embedding"))));
    assert_eq!(server.post("v1/embeddings", json!({ "input": "hello" })).status, 503);
    assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
}

#[test]
fn a_failed_tool_prints_the_cause_and_its_remediation() {
    let target = Target::from_fixture("liverpool");
    let model = fs::read(target.bundle("share/self-test.gguf")).unwrap();
    fs::write(target.path("cut.gguf"), &model[..model.len() / 2]).unwrap();
    let errors =
        on_emulated_gpu(&target.command("llama-completion -m cut.gguf -p a -no-cnv")).assert_exit_code(1).stderr;
    assert!(errors.lines().rev().nth(1).unwrap().starts_with("oldiron: failed (bad-model)"), "{errors}");
}

#[test]
fn attention_over_a_deep_context_stays_far_from_the_timeout() {
    let target = Target::from_fixture("liverpool");
    let complete = |tokens: usize| {
        let line = "llama-completion -c 8192 -n 1 -no-cnv --no-warmup --prompt-cache context.bin";
        let mut command = target.command(&format!("ironctl run --unchecked {line} -p {} -m", "a".repeat(tokens)));
        command.arg(get_test_model("wide-attention"));
        command
    };
    // The simulated GPU fills the context at no cost. The bound is for each compute unit, so two of them show it soonest.
    on_simulated_gpu(&complete(7000)).assert_success();
    let small_gpu = wrap_command(&["env", "AMDGPU_SIM_CUS=2", "AMDGPU_EMU_CUS=2"], &complete(7400));
    wrap_command(&[get_fixture("emu/bin/emulate"), "--profile".into(), "profile.json".into()], &small_gpu)
        .assert_success();
    let profile: Value = serde_json::from_str(&target.read("profile.json")).unwrap();
    let longest = profile["longest_submission_seconds"].as_f64().unwrap();
    let total = profile["total"]["estimated_seconds"].as_f64().unwrap();
    assert!(longest < 0.5 && longest < total / 3.0, "{longest} s of {total} s");
}

#[test]
fn a_completion_and_a_server_count_the_same_work() {
    let target = Target::from_fixture("liverpool");
    target.override_engine_config(r#""work_counter_file": "$WORK""#);
    let counted = |name| u64::from_le_bytes(fs::read(target.path(name)).unwrap().try_into().unwrap());
    let prompt = "a".repeat(1500);
    let start = |line: &str, counter| {
        let mut command =
            on_simulated_gpu(&target.command(&format!("ironctl run --unchecked {line} -m TINY -c 2048 --no-warmup")));
        command.env("WORK", counter);
        command
    };
    start("llama-completion -n 20 --ignore-eos -no-cnv", "completion").args(["-p", &prompt]).assert_success();
    let server = Server::start(&mut start("llama-server", "server"));
    let at_start = counted("server");
    let request = json!({ "prompt": prompt, "n_predict": 20, "logit_bias": [[300, 100]] });
    let prompt_tokens = server.post("completion", request).body["tokens_evaluated"].as_u64().unwrap();

    // The last token is sampled and never computed.
    let expected: u64 = (1..prompt_tokens + 20).map(|context| context.min(1024)).sum();
    assert_eq!((counted("completion"), counted("server") - at_start), (expected, expected));
}

#[test]
fn the_self_test_runs_every_matmul_and_attention_kernel_of_a_run() {
    let target = Target::from_fixture("liverpool");
    let kernels = |line: &str, flash: &str, selection: &str| -> BTreeSet<String> {
        let emulate = [get_fixture("emu/bin/emulate"), "--profile".into(), "profile.json".into()];
        wrap_command(
            &emulate,
            target.command(line).envs([("LLAMA_ARG_FLASH_ATTN", flash), ("OLDIRON_KERNELS", selection)]),
        )
        .assert_success();
        let profile: Value = serde_json::from_str(&target.read("profile.json")).unwrap();
        let pipelines = profile["pipelines"].as_array().unwrap().iter();
        let keys = ["name", "vector_registers", "scalar_registers", "lds_bytes", "group_threads"];
        // The custom kernels are tested for each type and column count, but not for each workgroup size.
        let described = pipelines.map(|pipeline| match pipeline["name"].as_str().unwrap() {
            name if name.starts_with("gcn_") => name.into(),
            _ => keys.map(|key| pipeline[key].to_string()).join(" "),
        });
        let families = ["mul_mat", "matmul", "flash_attn_f", "gcn_"];
        described.filter(|it| families.iter().any(|family| it.contains(family))).collect()
    };
    for flash in ["off", "on"] {
        let bench = format!(
            "ironctl run --unchecked llama-bench -m TINY -p 2,3,4,5,6,7,8,16,48,128 -n 1 -r 1 --no-warmup -fa {flash}"
        );
        for (selection, min_count) in [("own", 12), ("upstream", 20)] {
            let (tested, used) = (kernels("ironctl check", flash, selection), kernels(&bench, flash, selection));
            assert!(used.len() > min_count, "{used:#?}");
            assert_eq!(used.difference(&tested).collect::<Vec<_>>(), [""; 0], "{selection}, -fa {flash}");
        }
    }
}
