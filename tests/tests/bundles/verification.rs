//! The graph verifier runs for every model of a run, however it was named. `checks/` tests what it detects.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::faults::on_emulated_gpu;
use crate::server::{Server, get_test_model};
use crate::support::*;

/// The lines of every dispatch record, which must all be passes.
pub fn list_verified_dispatches(target: &Target) -> BTreeSet<String> {
    let records = target.program("find", ". -name dispatches-* -exec cat {} +").assert_success().stdout;
    assert!(records.lines().all(|line| line.starts_with("passed ")), "{records}");
    records.lines().map(Into::into).collect()
}

/// Starts a server, asks for one completion, and returns how many dispatches were verified for the first time.
fn count_new_dispatches(target: &Target, flags: &str, request: &serde_json::Value) -> usize {
    let earlier_count = list_verified_dispatches(target).len();
    let server = Server::start(&mut on_emulated_gpu(&target.command(&format!("llama-server -c 512 {flags}"))));
    assert_eq!(server.post("completion", request.clone()).status, 200);
    list_verified_dispatches(target).len() - earlier_count
}

#[test]
fn a_router_child_and_a_draft_model_are_verified_once() {
    let target = Target::from_fixture("liverpool-aco");
    fs::create_dir(target.path("models")).unwrap();
    copy_tree(&target.bundle("share/self-test.gguf"), &target.path("models/tiny.gguf"));
    symlink(get_test_model("bitnet-96"), target.path("draft.gguf")).unwrap();
    let request = json!({ "model": "tiny", "prompt": "hello", "n_predict": 8, "temperature": 0, "ignore_eos": true });
    assert!(count_new_dispatches(&target, "--models-dir models", &request) > 0);
    assert_eq!(count_new_dispatches(&target, "-m TINY", &request), 0);
    let draft_only = "-m TINY --device none -md draft.gguf -devd Vulkan0 --spec-type draft-simple";
    assert!(count_new_dispatches(&target, draft_only, &request) > 0);
}

#[test]
fn an_encoder_is_verified() {
    let target = Target::from_fixture("liverpool-aco");
    symlink(get_test_model("vision-encoder"), target.path("encoder.gguf")).unwrap();
    target.write("image.ppm", &format!("P6\n8 8\n255\n{}", "~~~~~~~~~   ".repeat(16)));
    let job = "llama-mtmd-cli -m TINY --mmproj encoder.gguf --chat-template gemma -p what -n 2 --image image.ppm";
    let [with_encoder_on_cpu, with_encoder_on_gpu] = ["--no-mmproj-offload", ""].map(|flags| {
        on_emulated_gpu(&target.command(&format!("{job} --temp 0 {flags}"))).assert_success();
        list_verified_dispatches(&target).len()
    });
    assert!(with_encoder_on_gpu > with_encoder_on_cpu);
}
