//! The launcher parses each of the user's variables, and the engine receives only canonical values.

use std::process::Command;

use oldiron_protocol::CONFIG_VARIABLE;

use crate::support::*;

const TOOL: &str = "llama-completion";

/// A guarded run with a cached pass, an unchecked run and a CPU run.
fn create_commands(target: &Target) -> [Command; 3] {
    target.create_completion().assert_success();
    ["llama-completion -m TINY", "ironctl run --unchecked llama-completion -m TINY", "llama-completion -dev none"]
        .map(|line| target.command(line))
}

#[test]
fn the_time_limit_reaches_the_engine_in_milliseconds() {
    let target = Target::create_mock();
    let cases = [("", "120000"), (" 300 ", "300000"), ("2.5", "2500"), ("None", "0"), ("1e18", "2147483647")];
    for mut command in create_commands(&target) {
        for (time_limit, expected) in cases {
            command
                .env("OLDIRON_TIME_LIMIT", time_limit)
                .env(CONFIG_VARIABLE, r#"{"stall_timeout_ms": 7}"#)
                .assert_success();
            assert_eq!(target.get_call_variable(TOOL, "stall_timeout_ms").unwrap(), expected);
        }
    }
    for time_limit in ["none", "1e18"] {
        target.command("ironctl check -m SMOL").env("OLDIRON_TIME_LIMIT", time_limit).assert_success();
    }
}

#[test]
fn an_invalid_value_is_rejected_on_every_path() {
    let target = Target::create_mock();
    let cases = [
        ("OLDIRON_TIME_LIMIT", "5m"),
        ("OLDIRON_TIME_LIMIT", "0"),
        ("OLDIRON_TIME_LIMIT", "-1"),
        ("OLDIRON_TIME_LIMIT", "nan"),
        ("OLDIRON_UNCHECKED", "maybe"),
        ("OLDIRON_RUN_LIMIT", "many"),
        ("OLDIRON_KERNELS", "ours"),
        ("OLDIRON_MAX_WORKGROUP_SIZE", "300"),
        ("OLDIRON_MAX_WORKGROUP_SIZE", "2048"),
        ("GGML_VK_ALLOW_SCRATCH", "2"),
    ];
    for mut command in create_commands(&target) {
        for (name, value) in cases {
            command.env(name, value).assert_exit_code(1).assert_output_contains(&format!("{name} is `{value}`"));
            command.env_remove(name);
        }
    }
    assert_eq!(target.list_calls(TOOL).len(), 1);
}

#[test]
fn a_worker_rejects_invalid_settings_for_its_self_test() {
    let target = Target::create_mock();
    let create_worker = || target.command("ironctl run ggml-rpc-server");
    for (name, value) in [("LLAMA_ARG_UBATCH", "1k"), ("LLAMA_ARG_FLASH_ATTN", "of")] {
        create_worker().env(name, value).assert_exit_code(1).assert_output_contains(&format!("{name} is `{value}`"));
    }
    create_worker().env("LLAMA_ARG_FLASH_ATTN", "0").env("LLAMA_ARG_UBATCH", "64").assert_success();
    assert_eq!(target.list_calls("probe-logits gpu flash_attention=off ubatch_size=64").len(), 1);
}

#[test]
fn only_a_true_value_skips_the_guard() {
    let target = Target::create_mock();
    target.add_mock_rule("probe-logits gpu", miscompute(1.0, "batch"));
    for value in ["", "0", "false", "no", "off", " Disabled "] {
        assert_refused(target.create_completion().env("OLDIRON_UNCHECKED", value), "wrong-answer");
    }
    for value in ["1", "true", "YES", "on"] {
        target.create_completion().env("OLDIRON_UNCHECKED", value).assert_success();
    }
}

#[test]
fn a_false_boolean_is_removed_from_the_engine_environment() {
    let target = Target::create_mock();
    let names = [
        "GGML_VK_ALLOW_SCRATCH",
        "GGML_VK_DISABLE_REPLAY",
        "GGML_VK_REPLAY_STATS",
        "RADV_CACHED_SPILL",
        "RADV_LLVM_SCRATCH",
    ];
    for (value, expected) in [("0", None), ("off", None), ("", None), ("on", Some("1")), ("1", Some("1"))] {
        target.create_completion().envs(names.map(|name| (name, value))).assert_success();
        for name in names {
            assert_eq!(target.get_call_variable(TOOL, name).as_deref(), expected, "{name}={value}");
        }
    }
}

#[test]
fn a_false_boolean_overrides_a_default_in_a_router_child() {
    let target = Target::create_mock();
    target.edit_plan(|plan| plan["defaults"]["GGML_VK_ALLOW_SCRATCH"] = "1".into());
    target.wrap_engine(r#"[ "$1 $2" != "llama-server --models-dir" ] || exec "${0%/*}/../bin/llama-server" -m child"#);
    for (value, expected) in [("", Some("1")), ("no", None)] {
        target.command("llama-server --models-dir models").env("GGML_VK_ALLOW_SCRATCH", value).assert_success();
        assert_eq!(target.get_call_variable("llama-server child", "GGML_VK_ALLOW_SCRATCH").as_deref(), expected);
    }
}

#[test]
fn each_maximum_workgroup_size_has_its_own_pass() {
    const NAME: &str = "OLDIRON_MAX_WORKGROUP_SIZE";
    let target = Target::create_mock_ps4();
    target.edit_plan(|plan| plan["defaults"][NAME] = "256".into());
    for (value, expected) in [("", "256"), (" 512", "512"), ("1024", "1024"), ("256", "256")] {
        target.create_completion().env(NAME, value).assert_success();
        assert_eq!(target.get_call_variable(TOOL, "max_workgroup_size").unwrap(), expected);
        assert_eq!(target.list_calls(&format!("probe-logits gpu max_workgroup_size={expected}")).len(), 1);
    }
}
