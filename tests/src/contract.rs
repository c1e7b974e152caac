//! The contract of `oldiron_protocol`. The quick suite runs it on the mock engine and the bundles suite on the real
//! one, so the two cannot diverge. It starts the engine of a software Vulkan bundle directly, with no launcher.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use oldiron_protocol::report::{DevicesReport, DownloadReport, LogitsReport, SettingsReport, TextReport};
use oldiron_protocol::{CONFIG_VARIABLE, ContextParams, EngineConfig, Event, Path, exit_code};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{CommandExt, Target, copy_tree};

pub const MISSING_MODEL: &str = "missing-model.gguf";
const GPU_FAMILY: &str = "llvmpipe";
/// Relative to the target's home, which has a copy of the self-test's model there.
const MODEL: &str = "contract.gguf";

fn create_command(target: &Target, arguments: &str, config_json: &str) -> Command {
    let mut command = target.program(target.bundle("libexec/llama"), arguments);
    command.env("VK_DRIVER_FILES", target.bundle("driver/lvp_icd.x86_64.json"));
    command.env("VK_LOADER_LAYERS_DISABLE", "~all~").env("MESA_SHADER_CACHE_DIR", target.path("cache/oldiron/shaders"));
    // The plan's variables make ggml use a Vulkan device of the CPU type, and only the shaders that the bundle has.
    let manifest: Value = serde_json::from_str(&target.read("my bundle/manifest.json")).unwrap();
    let variables = manifest["plan"]["env"].as_object().unwrap();
    command.envs(variables.iter().map(|(name, value)| (name, value.as_str().unwrap())));
    command.env(CONFIG_VARIABLE, config_json);
    command
}

fn create_config() -> EngineConfig {
    EngineConfig { gpu_families: vec![GPU_FAMILY.into()], ..EngineConfig::default() }
}

#[track_caller]
fn run_probe<T: DeserializeOwned>(command: &mut Command) -> T {
    serde_json::from_str(&command.assert_success().stdout).unwrap()
}

fn check_config_parsing(target: &Target) {
    let mut probe = create_command(target, "probe-settings server -ub 8 --lora a.gguf --help", "");
    let report: SettingsReport = run_probe(probe.env_remove(CONFIG_VARIABLE));
    assert_eq!([&report.options["LLAMA_ARG_UBATCH"], &report.info_flag], ["8", "--help"]);
    assert_eq!([&report.extra_files[0].option, &report.extra_files[0].path], ["lora", "a.gguf"]);

    let partial_config = json!({ "gpu_families": [GPU_FAMILY] }).to_string();
    let report: DevicesReport = run_probe(&mut create_command(target, "probe-devices", &partial_config));
    assert_eq!(Vec::from_iter(report.devices.iter().map(|device| &device.family)), [GPU_FAMILY]);
    assert!(report.libraries.iter().any(|library| library.0.ends_with("libvulkan_lvp.so")), "{report:?}");

    for malformed_config in ["{", r#"{"kernels": "ours"}"#] {
        create_command(target, "probe-devices", malformed_config)
            .assert_exit_code(exit_code::USAGE.into())
            .assert_output_contains(CONFIG_VARIABLE);
    }
    let context_params = ContextParams { cache_type_k: "q9".into(), ..ContextParams::default() };
    let config = EngineConfig { context_params, ..create_config() };
    create_command(target, &format!("probe-logits {MODEL} none"), &config.to_json())
        .assert_exit_code(1)
        .assert_output_contains("q9");
}

fn check_reports(target: &Target) {
    let config_json = create_config().to_json();
    let report = run_probe(&mut create_command(target, &format!("probe-text {MODEL} none hello 1"), &config_json));
    let TextReport::Text { tokens, logit_gaps, .. } = report else { panic!("expected text, got {report:?}") };
    assert_eq!((tokens.len(), logit_gaps), (1, vec![Some(0.0)]));

    create_command(target, &format!("probe-settings --download result.json server -m {MODEL}"), &config_json)
        .assert_success();
    let report: DownloadReport = serde_json::from_str(&target.read("result.json")).unwrap();
    assert_eq!((report.model.as_deref(), report.draft, report.is_preset), (Some(MODEL), None, false));
}

fn check_events_file(target: &Target) {
    let events_file = target.path("").join(OsStr::from_bytes(b"events-\xff"));
    let config = EngineConfig { events_file: Some(Path(events_file.clone())), ..create_config() };
    let probe = format!("probe-logits {MODEL} gpu");
    let report: LogitsReport = run_probe(&mut create_command(target, &probe, &config.to_json()));
    assert_eq!((report.offloaded, report.layers), (3, 3));
    assert_eq!([&report.cases[0].name, &report.cases[1].name], ["one token", "batch"]);

    let lines = fs::read_to_string(events_file).expect("the engine opens a path that is not UTF-8");
    let events = Vec::from_iter(lines.lines().map(|line| line.parse::<Event>().unwrap()));
    let count_events = |expected: Event| events.iter().filter(|event| **event == expected).count();
    assert_eq!(count_events(Event::CompileStarted), count_events(Event::CompileFinished));
    assert!(count_events(Event::CompileStarted) + count_events(Event::CacheHit) > 0, "{events:?}");
}

fn check_launcher_call(target: &Target) {
    target.write("script", "#!/bin/sh\nprintf '%s\\n' \"$@\" > launcher-arguments\n");
    fs::set_permissions(target.path("script"), fs::Permissions::from_mode(0o755)).unwrap();
    // Copied by another process, because a file that any thread here has open for writing cannot be executed.
    copy_tree(&target.path("script"), &target.path("launcher"));
    let config = EngineConfig { launcher: Some(Path(target.path("launcher"))), ..create_config() };
    create_command(target, &format!("llama-completion -m {MISSING_MODEL} -dev none"), &config.to_json())
        .assert_exit_code(1);
    let arguments = target.read("launcher-arguments");
    let event = arguments.strip_prefix("internal\nevent\n").unwrap_or_else(|| panic!("unexpected call {arguments:?}"));
    assert_eq!(event.parse::<Event>().unwrap(), Event::Exited { status: 1 });
}

pub fn assert_engine_follows_protocol(target: &Target) {
    copy_tree(&target.bundle("share/self-test.gguf"), &target.path(MODEL));
    check_config_parsing(target);
    check_reports(target);
    check_events_file(target);
    check_launcher_call(target);
}
