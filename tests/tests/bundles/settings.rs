//! llama.cpp's real parser, through `probe-settings` and in the tools.

use serde_json::{Value, json};

use crate::support::*;

const CONFIG: &str = "config/llama.cpp/config.ini";

fn probe(target: &Target, flags: &str) -> std::process::Command {
    let mut probe = target.program(target.bundle("libexec/llama"), &format!("probe-settings server {flags}"));
    probe.env("GGML_DISABLE_VULKAN", "1");
    probe
}

fn get_option(command: &mut std::process::Command, variable: &str) -> Value {
    command.assert_success().json()["options"][format!("LLAMA_ARG_{variable}")].take()
}

#[test]
fn flags_override_variables_and_variables_override_the_config() {
    let target = Target::from_fixture("liverpool-aco");
    let micro_batch = |command: &mut _| get_option(command, "UBATCH");
    assert_eq!(micro_batch(&mut probe(&target, "")), json!(null));
    target.write(CONFIG, "; mine\r\n[*]\r\nub = 8\r\nunknown-key = 1\r\n[other-model]\r\nub = 9\r\n");
    assert_eq!(micro_batch(&mut probe(&target, "")), "8");
    assert_eq!(micro_batch(probe(&target, "").env("LLAMA_ARG_UBATCH", "16")), "16");
    assert_eq!(micro_batch(probe(&target, "-ub 1 --ubatch_size 032").env("LLAMA_ARG_UBATCH", "16")), "32");
    assert_eq!(micro_batch(&mut probe(&target, "--fim-qwen-7b-default")), "1024");
}

#[test]
fn a_value_is_read_as_llama_cpp_reads_it() {
    let target = Target::from_fixture("liverpool-aco");
    let attention = |value| get_option(&mut probe(&target, &format!("-fa {value}")), "FLASH_ATTN");
    assert_eq!(["0", "disabled", "true", "-1"].map(attention), ["off", "off", "on", "auto"]);
    assert_eq!(probe(&target, "--alias --help").assert_success().json()["info_flag"], "");
    assert_eq!(probe(&target, "--usage").assert_success().json()["info_flag"], "--help");
    assert_eq!(probe(&target, "-devd Vulkan0").assert_success().json()["options"]["--spec-draft-device"], "Vulkan0");
    target.record_engine_calls();
    for (flags, expected_error) in [("--ctx-sise 1", "--ctx-sise"), ("-ctk q9", "`q9`"), ("-m", "expected value")] {
        target.command(&format!("llama-server {flags}")).assert_exit_code(1).assert_output_contains(expected_error);
    }
    assert_eq!([target.list_calls("probe-settings").len(), target.count_self_tests()], [3, 0]);
}

#[test]
fn every_shard_adapter_and_control_vector_is_listed() {
    let target = Target::from_fixture("liverpool-aco");
    target.write(CONFIG, "lora = a\n");
    let flags = r#"--lora "b,c",d --lora-scaled e:0.5 --lora-scaled f:2 --control-vector-scaled g:-1 --shard h"#;
    let files = probe(&target, flags).assert_success().json()["extra_files"].take();
    let format_file = |file: &Value| format!("{} {} {}", file["option"], file["path"], file["scale"]).replace('"', "");
    let expected = [
        "shard h null",
        "lora a 1.0",
        "lora b,c 1.0",
        "lora d 1.0",
        "lora e 0.5",
        "lora f 2.0",
        "control-vector g -1.0",
    ];
    assert_eq!(Vec::from_iter(files.as_array().unwrap().iter().map(format_file)), expected);
}

#[test]
fn the_users_config_overrides_the_defaults() {
    let target = Target::from_fixture("software");
    target.record_engine_calls();
    target.write(CONFIG, "ctx-size = 512\ndevice = none\n");
    target.create_completion().assert_success().assert_output_contains("n_ctx = 512");
    assert_eq!(target.count_self_tests(), 0);
    target.write(CONFIG, "n-gpu-layers = 0\n");
    target.create_completion().assert_success().assert_output_contains("0 of 3 layers are on the GPU");
    assert_eq!(target.count_self_tests(), 1);
}

#[test]
fn a_correct_gpu_passes_with_every_cache_type() {
    let target = Target::from_fixture("liverpool-aco");
    for kind in ["q8_0", "q5_0", "q4_0"] {
        crate::faults::on_emulated_gpu(&target.command(&format!("ironctl check -- -ctk {kind} -ctv {kind}")))
            .assert_success();
    }
}

#[test]
fn a_prompt_from_a_pipe_reaches_the_program() {
    let target = Target::from_fixture("liverpool-aco");
    let complete = target.command("llama-completion -m TINY --device none -f /dev/stdin -n 1 -no-cnv");
    wrap_command(&["sh", "-c", r#"echo piped | "$@""#, "sh"], &complete)
        .assert_success()
        .assert_output_contains("piped");
}

#[test]
fn the_static_programs_need_no_home() {
    let target = Target::from_fixture("liverpool-aco");
    for (program, words) in
        [(target.bundle("bin/llama-server"), "--version"), (get_fixture("oldiron/bin/oldiron"), "plan liverpool")]
    {
        let bare = wrap_command(&["env", "-i"], &target.program(program, words));
        with_mounts("mount -t tmpfs none /root", &bare).assert_success();
    }
}
