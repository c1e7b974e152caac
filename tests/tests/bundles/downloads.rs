//! llama.cpp's real downloader, against a mock of the hub.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::mock_hub::MockHub;
use crate::support::*;

const GENERATE: &str = "-p hello -n 2 --temp 0 -no-cnv";

struct Fixture {
    target: Target,
    hub: MockHub,
}

impl Fixture {
    /// Each of `hub_files` is the bundle's test model.
    fn new(bundle: &str, hub_files: &[&str]) -> Self {
        let target = Target::from_fixture(bundle);
        target.record_engine_calls();
        for path in hub_files.iter().map(|name| target.path("hub").join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            symlink(target.bundle("share/self-test.gguf"), path).unwrap();
        }
        Self { hub: MockHub::start(target.path("hub")), target }
    }

    fn with_hub(&self, mut command: Command) -> Command {
        command.env("MODEL_ENDPOINT", self.hub.get_url()).env("LLAMA_CACHE", self.target.path("downloads"));
        command
    }

    fn run(&self, line: &str) -> Command {
        self.with_hub(self.target.command(line))
    }

    fn count_calls(&self, program: &str, file_name: &str) -> usize {
        self.target.list_calls(program).iter().filter(|call| call.contains(file_name)).count()
    }

    /// Returns the result of `probe-settings --download`, with each path cut to its file name.
    fn resolve_models(&self, example_and_flags: &str) -> Value {
        let words = format!("probe-settings --download result.json {example_and_flags}");
        let mut probe = self.with_hub(self.target.program(self.target.bundle("libexec/llama"), &words));
        probe.env("GGML_DISABLE_VULKAN", "1").assert_success();
        let mut result: Value = serde_json::from_str(&self.target.read("result.json")).unwrap();
        for field in ["model", "draft", "projector"] {
            result[field] = json!(result[field].as_str().map(|path| path.rsplit('/').next()));
        }
        result
    }
}

#[test]
fn a_model_from_the_hub_is_downloaded_once_and_tested() {
    let fixture = Fixture::new("software", &["me/tiny/tiny-Q4_K_M.gguf"]);
    let expected_text = fixture.target.create_completion().assert_success().stdout;
    let complete =
        |flags: &str| fixture.run(&format!("llama-completion -hf me/tiny {GENERATE} {flags}")).assert_success().stdout;
    assert_eq!(complete(""), expected_text);
    assert_eq!(fixture.count_calls("probe-logits", "tiny-Q4_K_M.gguf"), 2, "on the GPU and on the CPU");
    let requests = fixture.hub.take_requests();
    assert_eq!(requests.len(), 4, "refs, tree, and HEAD and GET of the file: {requests:?}");

    assert_eq!(complete(""), expected_text);
    assert_eq!(fixture.hub.take_requests(), requests[..2]);
    assert_eq!(complete("--offline"), expected_text);
    assert_eq!(fixture.hub.take_requests().len(), 0);
    assert_eq!(fixture.count_calls("probe-logits", "tiny-Q4_K_M.gguf"), 2, "the pass is cached");

    let check = fixture.run("ironctl check --json -- -hf me/tiny").assert_success().json();
    assert_eq!(check["steps"].as_array().unwrap().last().unwrap()["name"], "text");
    assert_eq!(fixture.count_calls("probe-text", "tiny-Q4_K_M.gguf"), 2);
}

#[test]
fn every_way_to_name_a_remote_model_resolves_to_its_file() {
    let fixture = Fixture::new(
        "liverpool-aco",
        &[
            "me/tiny/tiny-Q4_K_M.gguf",
            "me/tiny/tiny-Q8_0.gguf",
            "me/tiny/mmproj-F16.gguf",
            "me/small/small-Q8_0.gguf",
            "me/small/mtp-small-Q8_0.gguf",
            "me/router/preset.ini",
            "ggml-org/Qwen2.5-Coder-1.5B-Q8_0-GGUF/qwen2.5-coder-1.5b-q8_0.gguf",
        ],
    );
    let url = format!("{}/me/small/resolve/main/small-Q8_0.gguf", fixture.hub.get_url());
    let cases = [
        ("server -hf me/tiny", json!(["tiny-Q4_K_M.gguf", null, "mmproj-F16.gguf"])),
        ("server -hf me/tiny:Q8_0 --no-mmproj", json!(["tiny-Q8_0.gguf", null, null])),
        ("completion -hf me/tiny -hff tiny-Q8_0.gguf", json!(["tiny-Q8_0.gguf", null, null])),
        ("bench -hf me/tiny", json!(["tiny-Q4_K_M.gguf", null, null])),
        (&format!("cli --model-url {url}"), json!(["small-Q8_0.gguf", null, null])),
        ("cli -hf me/small -hfd me/tiny:Q8_0", json!(["small-Q8_0.gguf", "tiny-Q8_0.gguf", null])),
        ("server -hf me/small --spec-type draft-mtp", json!(["small-Q8_0.gguf", "mtp-small-Q8_0.gguf", null])),
        ("server --fim-qwen-1.5b-default", json!(["qwen2.5-coder-1.5b-q8_0.gguf", null, null])),
    ];
    for (flags, expected) in cases {
        let result = fixture.resolve_models(flags);
        assert_eq!(json!([result["model"], result["draft"], result["projector"]]), expected, "{flags}");
        assert_eq!(result["resolves_offline"], true, "{flags}");
    }
    let router = fixture.resolve_models("server -hf me/router");
    assert_eq!([&router["is_preset"], &router["resolves_offline"]], [true, false]);

    fixture.target.write("config/llama.cpp/config.ini", "hf-repo = me/small\n");
    assert_eq!(fixture.resolve_models("completion")["model"], "small-Q8_0.gguf");
    assert_eq!(fixture.resolve_models("bench")["model"], json!(null));
}

#[test]
fn a_model_that_cannot_be_downloaded_has_a_cause() {
    let fixture = Fixture::new("liverpool-aco", &["me/tiny/tiny-Q4_K_M.gguf"]);
    let absent_url = format!("-mu {}/me/tiny/resolve/main/absent.gguf", fixture.hub.get_url());
    for (flags, cause) in [
        ("-hf me/typo", "model-not-found"),
        ("-hf me/tiny:Q2_K", "model-not-found"),
        ("-hf me/tiny --offline", "model-not-found"),
        ("-hf tiny", "model-not-found"),
        ("-hf me/tiny -hfd me/typo", "model-not-found"),
        (&absent_url, "download-failed"),
        (&format!("{absent_url} --offline"), "model-not-found"),
    ] {
        fixture
            .run(&format!("llama-cli --device none {flags}"))
            .assert_exit_code(1)
            .assert_output_contains(&format!("({cause})"));
    }
    assert_eq!(fixture.target.list_calls("llama-cli").len(), 0);
}

#[test]
fn the_progress_bar_and_the_memory_defaults_work_for_a_downloaded_model() {
    let fixture = Fixture::new("liverpool-aco", &[]);
    let Fixture { target, .. } = &fixture;
    fs::create_dir_all(target.path("hub/me/smol")).unwrap();
    symlink(&target.model, target.path("hub/me/smol/smol-Q8_0.gguf")).unwrap();
    // A card without flash attention gets a context in place of the plan's only where the launcher can read the model.
    target.edit_plan(|plan| {
        plan["gpu"]["apu"] = false.into();
        plan["gpu"]["vram_bytes"] = (1 << 30).into();
        plan["gpu"]["shared_bytes"] = 0.into();
        plan["defaults"]["LLAMA_ARG_CTX_SIZE"] = "512".into();
    });
    let get_context_size =
        |log: &str| log.split("n_ctx = ").nth(1).unwrap().split([',', '\n']).next().unwrap().to_owned();
    let flags = "--device none -p a -n 1 -no-cnv";
    let local_log = target.command(&format!("llama-completion -m SMOL {flags}")).assert_success().stderr;
    assert_ne!(get_context_size(&local_log), "512");

    // `script` gives the command a terminal.
    let mut in_terminal = fixture.with_hub(target.program("script", "--quiet --return /dev/null --command"));
    let line = format!("'my bundle/bin/llama-completion' -hf me/smol {flags} > text");
    let terminal = in_terminal.arg(line).assert_success().assert_output_contains("Downloading smol-Q8_0.gguf").stdout;
    assert_eq!(get_context_size(&terminal), get_context_size(&local_log));
    assert!(target.read("text").starts_with('a'), "standard output has only the text");
}
