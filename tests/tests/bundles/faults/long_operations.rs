//! Inputs that cannot be computed in steps still make short submissions.

use std::process::Command;

use serde_json::{Value, json};

use crate::server::{Server, get_test_model};
use crate::support::*;

/// The bound is for each compute unit, so a GPU with one reaches it with the least work.
fn run_on_smallest_gpu(inner: &Command) -> Command {
    let small_gpu = wrap_command(&["env", "AMDGPU_SIM_CUS=1", "AMDGPU_EMU_CUS=1"], inner);
    wrap_command(&[get_fixture("emu/bin/emulate"), "--profile".into(), "profile.json".into()], &small_gpu)
}

/// Attention that looks ahead and a pooled result, as in an encoder, need the whole input at once.
fn compute_embedding(mut server: Server, token_count: usize) -> Vec<f64> {
    let tokens = Vec::from_iter((0..token_count).map(|position| 3 + position * position % 251));
    let reply = server.post("v1/embeddings", json!({ "input": tokens }));
    server.terminate();
    assert_eq!(server.wait_for_exit_code(), Some(0));
    serde_json::from_value(reply.body["data"][0]["embedding"].clone()).unwrap_or_else(|_| panic!("{}", reply.body))
}

#[test]
fn attention_over_a_whole_input_is_sliced_and_gives_the_cpus_result() {
    const TOKEN_COUNT: usize = 1100;
    let target = Target::from_fixture("liverpool-aco");
    let serve = |flags: &str| {
        let options = "--embeddings --pooling mean -np 1 -c 1280 -b 1280 -ub 1280 --no-warmup";
        let mut command = target.command(&format!("ironctl run --unchecked llama-server {options} {flags} -m"));
        command.arg(get_test_model("wide-attention")).args(["--override-kv", "llama.attention.causal=bool:false"]);
        command
    };
    let expected = compute_embedding(Server::start(&mut serve("--device none")), TOKEN_COUNT);
    for flash_attention in ["on", "off"] {
        let server = Server::start(&mut run_on_smallest_gpu(&serve(&format!("-fa {flash_attention}"))));
        let actual = compute_embedding(server, TOKEN_COUNT);
        // Both are unit vectors.
        let squared_error: f64 = actual.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
        assert!(squared_error < 1e-3, "-fa {flash_attention}: squared error {squared_error}");

        let profile: Value = serde_json::from_str(&target.read("profile.json")).unwrap();
        let longest = profile["longest_submission_seconds"].as_f64().unwrap();
        assert!(longest < 0.7, "-fa {flash_attention}: an estimated {longest} s");
    }
}
