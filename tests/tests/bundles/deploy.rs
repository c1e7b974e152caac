//! Deploying through a real ssh. The quick suite has every way in which it can fail.

use std::process::Command;

use crate::support::*;

const REMOTE: &str = "it's $far";

fn deploy(target: &Target, port: u16, flags: &str) -> Command {
    let mut command = target.program(get_fixture("oldiron/bin/oldiron"), "deploy");
    command.args(["my bundle", "127.0.0.1", "--to"]).arg(target.path(REMOTE)).args(flags.split_whitespace());
    let options = format!(
        "-- -F none -p {port} -i user_key -oStrictHostKeyChecking=no -oUserKnownHostsFile=known -oCompression=no"
    );
    command.args(options.split(' '));
    command
}

#[test]
fn deploys_and_rolls_back_through_sshd() {
    let target = Target::from_fixture("software");
    let (_server, port) = start_sshd(&target, "");
    let deploy = |flags: &str| deploy(&target, port, flags);
    let release = |name: &str| {
        target.write("my bundle/licenses/release", name);
        target.reseal();
    };
    let in_use = || target.read(&format!("{REMOTE}/current/licenses/release"));

    release("first");
    deploy("").assert_success().assert_output_contains("passed on software Vulkan");
    target.write(&format!("{REMOTE}/current/a.gguf"), "mine");
    release("second");
    deploy("").assert_success();
    assert_eq!(in_use(), "second");
    deploy("--rollback").assert_success();
    assert_eq!([in_use(), target.read(&format!("{REMOTE}/current/a.gguf"))], ["first", "mine"]);
}

#[test]
fn the_recipe_is_deployed_only_where_it_lists_the_gpu() {
    let target = Target::empty();
    let (_server, port) = start_sshd(&target, "");
    // A mock, because the real recipe needs a second build of Mesa and llama.cpp.
    let listing = |device: &str| {
        target.write("my bundle/libexec/llama-cli", device);
        target.write("my bundle/bin/llama-cli", &format!("#!/bin/sh\necho '{device}'"));
        target.program("chmod", "+x").arg(target.bundle("bin/llama-cli")).assert_success();
        deploy(&target, port, "")
    };
    listing("RADV KAVERI (LLVM 1)").assert_success().assert_output_contains("/recipe/bin");
    target.write(&format!("{REMOTE}/recipe/model.gguf"), "mine");
    listing("RADV KAVERI (LLVM 2)").assert_success();
    listing("RADV KAVERI").assert_exit_code(1).assert_output_contains("finds no GPU");
    let files = ["libexec/llama-cli", "model.gguf"].map(|name| target.read(&format!("{REMOTE}/recipe/{name}")));
    assert_eq!(files, ["RADV KAVERI (LLVM 2)", "mine"]);
    assert_eq!(target.path(REMOTE).read_dir().unwrap().count(), 1);
}
