//! What the launcher passes to the engine, and how it handles the engine's events.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;

use oldiron_protocol::Event;

use crate::support::*;

fn get_last_call(target: &Target) -> String {
    target.list_calls("").pop().unwrap()
}

#[test]
fn arguments_statuses_and_signals_pass_through() {
    let target = Target::create_mock();
    let script = r#"printf '[%s]' "$@"; echo "$TEXT"; [ "$3" != die ] || kill -TERM $$; exit 42"#;
    target.wrap_engine(&format!(r#"if [ "$1" != probe-settings ]; then {script}; fi"#));
    let text = "${HOME} $(id) 'a\" \n";
    target.edit_plan(|plan| plan["env"]["TEXT"] = text.into());
    std::os::unix::fs::symlink(target.bundle("bin/llama-server"), target.path("serve")).unwrap();
    let outcome = target.program(target.path("serve"), "--help").args(["", "a b", text]).assert_exit_code(42);
    assert_eq!(outcome.stdout, format!("[llama-server][--help][][a b][{text}]{text}\n"));
    assert_eq!(target.command("llama-server --help die").output().unwrap().status.signal(), Some(15));
}

#[test]
fn the_users_config_overrides_the_defaults() {
    let target = Target::create_mock();
    let configured = |config: &str| {
        target.write("config/llama.cpp/config.ini", config);
        target.create_completion().assert_success();
        get_last_call(&target)
    };
    let on_cpu = configured("device = none");
    assert!(on_cpu.contains("GGML_DISABLE_VULKAN=1") && on_cpu.contains("LLAMA_ARG_CTX_SIZE=4096"));
    assert_eq!(target.list_calls("probe-devices").len(), 0);
    assert!(!configured("ctx-size = 512").contains("LLAMA_ARG_CTX_SIZE"));
    assert!(configured("n-gpu-layers = 0").contains("has_explicit_layer_count=true"));
    assert!(configured("n-gpu-layers = auto").contains("has_explicit_layer_count=false"));
}

#[test]
fn only_device_none_means_the_cpu() {
    let target = Target::create_mock();
    let is_guarded = |flags: &str| {
        target.command(&format!("llama-server {flags}")).assert_success();
        get_last_call(&target).contains("check_offload=true")
    };
    assert_eq!(["-ngl 0", "-dev none -dev Vulkan0", "-dev none -devd Vulkan0"].map(is_guarded), [true; 3]);
    assert_eq!(["-dev none", "--help", "--list-devices", "--server-base URL"].map(is_guarded), [false; 4]);
}

#[test]
fn a_mistyped_flag_starts_nothing() {
    let target = Target::create_mock();
    target
        .create_completion()
        .arg("--mistyped")
        .assert_exit_code(1)
        .assert_output_contains("invalid argument: --mistyped");
    assert_eq!(target.list_calls("").len(), 1);
}

#[test]
fn the_flash_attention_default_applies_unless_the_cache_is_quantized() {
    let target = Target::create_mock_ps4();
    target.command("llama-bench -m TINY").assert_success();
    assert!(get_last_call(&target).starts_with("llama-bench -fa off -m"));
    target.command("ironctl warm TINY").assert_success();
    assert!(get_last_call(&target).contains("flash_attention=off"));
    target.command("ironctl warm TINY -- -ctv q8_0").assert_success();
    assert_eq!(target.list_calls("warm flash_attention=auto cache_type_v=q8_0").len(), 1);
    target.create_completion().args(["-ctv", "q8_0"]).assert_success();
    assert!(!get_last_call(&target).contains("FLASH_ATTN"));
}

#[test]
fn a_router_child_does_not_treat_inherited_defaults_as_explicit() {
    let target = Target::create_mock_ps4();
    target.wrap_engine(
        r#"[ "$1 $2" != "llama-server --models-dir" ] || exec "${0%/*}/../bin/llama-server" -m child -ctv q8_0"#,
    );
    target.command("llama-server --models-dir models").env("LLAMA_ARG_CTX_SIZE", "99").assert_success();
    let child =
        target.list_calls("llama-server child check_offload=true LLAMA_ARG_CTX_SIZE=99 LLAMA_ARG_CACHE_RAM=256");
    assert!(!child[0].contains("FLASH_ATTN"), "{child:?}");
    assert_eq!(target.list_calls("probe-logits gpu").len(), 2, "the child has settings of its own");
}

#[test]
fn a_failure_event_prints_its_cause_and_remediation() {
    let target = Target::create_mock();
    let internal = |event: Event, log: &str| {
        target.write("log", log);
        let mut command = target.command("ironctl internal event");
        command.arg(event.to_json());
        let output = command.stdin(File::open(target.path("log")).unwrap()).output().unwrap();
        assert!(output.status.success());
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let explained = internal(Event::Exited { status: 1 }, "vk::Device::allocateMemory: ErrorOutOfDeviceMemory\n");
    assert!(explained.starts_with("oldiron: failed (out-of-memory)") && explained.contains("less context"));
    assert!(
        internal(
            Event::Fault { cause: "device-lost".into(), detail: "gone".into() },
            "radv/amdgpu: Not enough memory for command submission.\n"
        )
        .contains("(out-of-memory)")
    );
    assert!(internal(Event::Crashed { signal: 11, was_compiling: true }, "").contains("(compiler-crash)"));
    assert_eq!(internal(Event::Exited { status: 1 }, "couldn't bind HTTP server socket\n"), "");
    assert_eq!(
        internal(Event::Exited { status: 1 }, "load_tensors: offloaded 0/3 layers to GPU\nprompt is too long\n"),
        ""
    );
    let kernel_lines = || Event::KernelLogLines { pci_addresses: Vec::new() };
    let reply = internal(kernel_lines(), "3,9,9,-;amdgpu: ring gfx timeout, but soft recovered\n");
    assert!(matches!(reply.parse(), Ok(Event::Fault { cause, .. }) if cause == "ring-timeout"), "{reply}");
    assert_eq!(internal(kernel_lines(), "usb 1-1: new device\n"), "");
}

#[test]
fn a_closed_pipe_ends_ironctl_quietly() {
    let target = Target::create_mock();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = target.command("ironctl check").stdout(writer).output().unwrap();
    assert_eq!((output.status.signal(), output.stderr.as_slice()), (Some(13), &[][..]));
}
