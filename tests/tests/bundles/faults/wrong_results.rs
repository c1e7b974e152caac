//! Faults that neither the driver nor the kernel log reports.

use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use super::assert_stopped;
use crate::server::Server;
use crate::support::*;

/// The fault `wrong` flips signs. In a fused norm that hits a sum of squares and gives NaN, and otherwise
/// every result stays finite.
const FINITE_RESULTS: (&str, &str) = ("GGML_VK_DISABLE_FUSION", "1");

/// Unguarded, so that the submissions are the job's own. Linux is older than 6.7, and its log shows nothing.
fn run_with_silent_kernel(target: &Target, emulator: &str, options: &str, line: &str) -> Command {
    let emulate = get_fixture(&format!("{emulator}/bin/emulate"));
    let outer = Vec::from_iter([emulate.to_str().unwrap()].into_iter().chain(options.split_whitespace()));
    let mut command = wrap_command(&outer, &target.command(&format!("ironctl run --unchecked {line}")));
    command.env("OLDIRON_KERNEL_LOG", "/dev/null");
    command
}

fn format_completion(model: &str, token_count: u32) -> String {
    format!("llama-completion -m {model} -p hello -c 512 -n {token_count} --temp 0 --ignore-eos -no-cnv --no-warmup")
}

/// The text and the profile of a run with no fault.
fn run_without_fault(target: &Target, line: &str, variables: &[(&str, &str)]) -> (String, Value) {
    let mut command = run_with_silent_kernel(target, "emu", "--profile profile.json", line);
    let text = command.envs(variables.iter().copied()).assert_success().stdout;
    (text, serde_json::from_str(&target.read("profile.json")).unwrap())
}

fn count_submissions(profile: &Value) -> u64 {
    profile["rings"].as_object().unwrap().values().map(|count| count.as_u64().unwrap()).sum()
}

#[track_caller]
fn assert_stopped_before_wrong_text(outcome: &Outcome, expected_text: &str) {
    assert_stopped(outcome, "wrong-result");
    assert!(expected_text.starts_with(outcome.stdout.trim_end()), "{:?} of {expected_text:?}", outcome.stdout);
}

#[test]
fn any_dropped_submission_stops_a_run_before_its_results_are_used() {
    let target = Target::from_fixture("liverpool");
    let line = format_completion("TINY", 60);
    // One queue; then a compute queue, with a transfer queue that only the compute queue waits for.
    let two_queues = [("RADV_DEBUG", "-nocompute"), ("GGML_VK_ASYNC_USE_TRANSFER_QUEUE", "1")];
    for variables in [&[][..], &two_queues] {
        let (expected_text, _) = run_without_fault(&target, &line, variables);
        // The first submissions load the model. The later ones span whole tokens, which are replayed.
        for submission in [1, 2, 60, 61, 62, 63] {
            let mut command = run_with_silent_kernel(&target, "emu", &format!("--fault vm-fault@{submission}"), &line);
            assert_stopped_before_wrong_text(
                &command.envs(variables.iter().copied()).capture_outcome(),
                &expected_text,
            );
        }
    }
}

#[test]
fn wrong_results_stop_a_real_model_before_its_next_token() {
    let target = Target::from_fixture("liverpool");
    let (expected_text, profile) = run_without_fault(&target, &format_completion("SMOL", 2), &[FINITE_RESULTS]);
    let fault = format!("--fault wrong@{}", count_submissions(&profile) + 1);
    let outcome = run_with_silent_kernel(&target, "emu", &fault, &format_completion("SMOL", 4))
        .envs([FINITE_RESULTS])
        .capture_outcome();
    assert_stopped(&outcome, "wrong-result");
    assert_eq!(outcome.stdout.trim_end(), expected_text.trim_end());
}

#[test]
fn wrong_results_in_the_last_tokens_of_a_tiny_model_fail_the_run() {
    let target = Target::from_fixture("liverpool");
    // At most one of these runs ends just after a periodic test.
    for token_count in [3, 4] {
        let line = format_completion("TINY", token_count);
        let (_, profile) = run_without_fault(&target, &line, &[FINITE_RESULTS]);
        let fault = format!("--fault wrong@{}", count_submissions(&profile) - 2);
        let outcome = run_with_silent_kernel(&target, "emu", &fault, &line).envs([FINITE_RESULTS]).capture_outcome();
        assert_stopped(&outcome, "wrong-result");
    }
}

#[test]
fn nan_from_a_faulty_gpu_is_not_attributed_to_the_model() {
    let target = Target::from_fixture("liverpool");
    let line = format_completion("TINY", 60);
    for fault in ["--fault wrong@60", "--fault wrong@66"] {
        assert_stopped(&run_with_silent_kernel(&target, "emu", fault, &line).capture_outcome(), "wrong-result");
    }
}

#[test]
fn each_gpu_is_monitored_and_named() {
    let target = Target::from_fixture("two-cards");
    let line = format!("{} -ts 1,2", format_completion("TINY", 200));
    for (gpu, pci_address) in [(0, "0000:04:00.0"), (1, "0000:05:00.0")] {
        for kind in ["vm-fault", "wrong"] {
            let options = format!("--fault {kind}@100 --faulty-gpu {gpu}");
            let outcome = run_with_silent_kernel(&target, "emu-two-cards", &options, &line)
                .envs([FINITE_RESULTS])
                .capture_outcome();
            assert_stopped(&outcome, "wrong-result");
            outcome.assert_output_contains(pci_address);
        }
    }
}

#[test]
fn a_warm_server_with_wrong_results_answers_503() {
    let target = Target::from_fixture("liverpool");
    let line = "llama-server -m TINY -c 32768 -np 1";
    let mut server =
        Server::start(run_with_silent_kernel(&target, "emu", "--fault wrong@300", line).envs([FINITE_RESULTS]));
    assert_eq!(server.post("completion", json!({ "prompt": "a", "n_predict": 4 })).status, 200);
    let reply = server.post("completion", json!({ "prompt": "a", "n_predict": 400, "logit_bias": [[300, 100]] }));
    assert_eq!(reply.status, 503, "{}", reply.body);
    assert!(reply.body["error"]["message"].as_str().unwrap().starts_with("wrong-result: "), "{}", reply.body);
    assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
}

#[test]
fn an_rpc_worker_with_wrong_results_exits() {
    let target = Target::from_fixture("liverpool");
    for fault in ["--fault wrong@1", "--fault vm-fault@100"] {
        let port = find_free_port();
        let line = format!("ggml-rpc-server --port {port}");
        let mut worker = spawn_background(&mut run_with_silent_kernel(&target, "emu", fault, &line));
        wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        let job = format!("{} --rpc 127.0.0.1:{port} -dev RPC0", format_completion("TINY", 200));
        run_with_silent_kernel(&target, "emu", "", &job).assert_failure();
        wait_until(|| worker.0.try_wait().unwrap().is_some());
        assert_eq!(worker.0.wait().unwrap().code(), Some(GPU_FAULT), "{fault}");
    }
}

#[test]
fn the_known_answer_test_takes_under_half_a_percent_of_the_estimated_time() {
    let target = Target::from_fixture("liverpool");
    let (_, profile) = run_without_fault(&target, &format_completion("TINY", 400), &[]);
    let pipelines = profile["pipelines"].as_array().unwrap();
    let test = pipelines.iter().find(|pipeline| pipeline["name"] == "known_answer").unwrap();
    let share = test["estimated_seconds"].as_f64().unwrap() / profile["total"]["estimated_seconds"].as_f64().unwrap();
    assert!(test["dispatches"].as_u64().unwrap() >= 20, "{test}");
    assert!(share < 0.005, "{share} of the time");
}
