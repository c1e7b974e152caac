//! Whether wrong output is attributed to the GPU or to the model.

use serde_json::json;

use crate::support::*;

fn print_text(text: &str, logit_gap: f64) -> Action {
    Action::Print(json!({ "kind": "text", "text": text, "tokens": [7], "logit_gaps": [logit_gap] }).to_string())
}

#[test]
fn a_failure_only_on_the_gpu_is_attributed_to_the_gpu() {
    let target = Target::create_mock();
    let check = || target.command("ironctl check --model SMOL");
    check().assert_success().assert_output_contains("\"Paris\"");
    target.add_mock_rule("probe-text none", print_text("6666", 9.0));
    check().assert_exit_code(1).assert_output_contains("(wrong-answer)");
    target.add_mock_rule("probe-text gpu", print_text("", 0.0));
    check().assert_exit_code(1).assert_output_contains("(empty-output): the GPU wrote nothing");
    assert_refused(&mut target.create_completion(), "empty-output");
}

#[test]
fn a_failure_on_the_cpu_too_is_attributed_to_the_model() {
    let control = Target::create_mock();
    control.add_mock_rule("probe-text gpu", print_text(" ", 0.0));
    let gpu_failure = control.command("ironctl check -m SMOL").assert_exit_code(1);
    for action in [print_text(" ", 0.0), Action::Fault("not-finite".into())] {
        let target = Target::create_mock();
        target.add_mock_rule("probe-text", action);
        for command in ["check", "bench", "tune"] {
            let outcome = target.command(&format!("ironctl {command} -m SMOL")).assert_exit_code(1);
            outcome
                .assert_output_contains("(bad-model)")
                .assert_output_contains("fails without the GPU too")
                .assert_lacks("Reboot", &gpu_failure);
        }
        target.create_completion().assert_success();
    }
}

#[test]
fn the_error_names_a_file_that_is_not_a_model() {
    let target = Target::create_mock();
    target
        .command("ironctl check --model kernel.log")
        .assert_exit_code(1)
        .assert_output_contains("cannot read the model kernel.log");
    target.command("ironctl warm cache").assert_exit_code(1).assert_output_contains("cache is not a file");
}

#[test]
fn an_embedding_model_is_checked_and_timed() {
    let target = Target::create_mock();
    target.write("embedding.gguf", "GGUF");
    target
        .command("ironctl check -m embedding.gguf")
        .assert_success()
        .assert_output_contains("embeddings differ from the CPU's by 0.0%");
    target
        .command("ironctl bench -m embedding.gguf")
        .assert_success()
        .assert_output_contains("GPU                10.00         -");
    assert_eq!(target.list_calls("llama-bench").len(), target.list_calls("llama-bench --embeddings 0").len());
    target.add_mock_rule("llama-bench -ub 64", Action::Speed(20.0));
    target
        .command("ironctl tune -m embedding.gguf")
        .assert_success()
        .assert_output_contains("best: llvm LLAMA_ARG_UBATCH=64");
    target.add_mock_rule("probe-text gpu", miscompute(0.4, "embedding"));
    target.command("ironctl check -m embedding.gguf").assert_exit_code(1).assert_output_contains("(wrong-answer)");
}

#[test]
fn bench_times_what_it_verified_and_nothing_else() {
    let target = Target::create_mock();
    target.write("config/llama.cpp/config.ini", "flash-attn = off");
    target
        .command("ironctl bench -m TINY")
        .assert_success()
        .assert_output_contains("verified text")
        .assert_output_contains("GPU  ")
        .assert_output_contains("CPU  ");
    assert_eq!(target.list_calls("llama-bench -fa off").len(), 2);
    target.add_mock_rule("probe-logits gpu flash_attention=off", miscompute(1.0, "one token"));
    assert_eq!(
        target.command("ironctl bench -m TINY").assert_exit_code(1).assert_output_contains("no speed is shown").stdout,
        ""
    );
}
