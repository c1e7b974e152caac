//! A file that cannot be written fails the tool, and only that request of a server.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::server::Server;
use crate::support::*;

const ON_CPU: &str = "-m TINY --device none -t 1";

/// With a file system of one page at `disk`, of which `used_bytes` are taken.
fn run_with_small_disk(target: &Target, used_bytes: usize, line: &str) -> Command {
    fs::create_dir_all(target.path("disk")).unwrap();
    let mounts = format!("mount -t tmpfs -o size=4k none disk; head -c {used_bytes} /dev/zero > disk/filler");
    with_mounts(&mounts, &target.command(line))
}

#[track_caller]
fn assert_write_failed(outcome: &Outcome, file: &str, disk: &str) {
    let verdict = outcome.stderr.lines().find(|line| line.contains("failed (disk-full)"));
    let names_both = verdict.is_some_and(|line| line.contains(file) && line.contains(&format!(" {disk}:")));
    assert!(outcome.code == Some(1) && names_both, "{outcome:#?}");
}

#[test]
fn a_full_disk_fails_every_tool_that_writes_a_file() {
    let target = Target::from_fixture("liverpool-aco");
    target.write("text", &"ab cd ef gh ij kl mn op ".repeat(20));
    let disk = target.path("").canonicalize().unwrap().join("disk").display().to_string();
    let corpus = format!("{ON_CPU} -f text -c 32 --chunks 2");
    let completion = format!("llama-completion {ON_CPU} -p hello -n 2 -no-cnv");
    for line in [
        format!("llama-imatrix {corpus} -o disk/out.gguf"),
        format!("llama-imatrix {corpus} --output-format dat -o disk/out.dat"),
        format!("llama-perplexity {corpus} --kl-divergence-base disk/out"),
        format!("{completion} --prompt-cache disk/out"),
        format!("{completion} -v --log-file disk/out"),
        "llama-gguf-split --split-max-tensors 12 TINY disk/out".into(),
        "llama-quantize --allow-requantize TINY disk/out Q8_0".into(),
    ] {
        // The first write fails, or a later one.
        for used_bytes in [4096, 0] {
            assert_write_failed(&run_with_small_disk(&target, used_bytes, &line).capture_outcome(), "disk/out", &disk);
        }
    }
    let chat = format!("llama-cli {ON_CPU} -p hello -n 2 --single-turn --simple-io -o disk/out");
    assert_write_failed(&run_with_small_disk(&target, 4096, &chat).capture_outcome(), "disk/out", &disk);
}

#[test]
fn a_file_that_cannot_be_created_fails_a_tool() {
    let target = Target::from_fixture("liverpool-aco");
    let line = format!("llama-completion {ON_CPU} -p hello -n 2 -no-cnv --prompt-cache");
    target.command(&line).arg("cache.bin").assert_success();
    target
        .command(&line)
        .arg("missing/cache.bin")
        .assert_exit_code(1)
        .assert_output_contains("failed (disk-full): missing/cache.bin");
}

#[test]
fn a_server_fails_only_the_request_whose_file_it_cannot_write() {
    let target = Target::from_fixture("liverpool-aco");
    fs::create_dir(target.path("slots")).unwrap();
    symlink("/dev/full", target.path("slots/full.bin")).unwrap();
    let mut server =
        Server::start(&mut target.command(&format!("llama-server {ON_CPU} -np 1 --slot-save-path slots/")));
    let save = |file: &str| server.post("slots/0?action=save", json!({ "filename": file }));
    // An empty slot's file fits in the C library's buffer, so its write fails only in fclose.
    for prompt in [None, Some("a".repeat(200))] {
        if let Some(prompt) = prompt {
            assert_eq!(server.post("completion", json!({ "prompt": prompt, "n_predict": 1 })).status, 200);
        }
        let reply = save("full.bin");
        assert_eq!(reply.status, 507, "{}", reply.body);
        assert!(reply.body["error"]["message"].as_str().unwrap().starts_with("disk-full: slots/full.bin"));
        assert_eq!(save("other.bin").status, 200);
    }
    server.terminate();
    assert_eq!(server.wait_for_exit_code(), Some(0));
}
