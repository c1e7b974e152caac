use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::support::*;

static OLDIRON: LazyLock<PathBuf> = LazyLock::new(|| build_program("oldiron"));
const ROLLBACK: &str = "anything machine --rollback";

fn create_target() -> Target {
    let target = Target::create_mock();
    fs::create_dir(target.path("home")).unwrap();
    fs::create_dir(target.path("tools")).unwrap();
    std::os::unix::fs::symlink(get_project_root().join("tests/tests/quick/ssh.sh"), target.path("tools/ssh")).unwrap();
    // Each is a whole copy of the launcher, to be hashed many times.
    for program in ["llama-bench", "llama-completion"] {
        fs::remove_file(target.bundle("bin").join(program)).unwrap();
    }
    target
}

fn create_oldiron_command(target: &Target, words: &str) -> Command {
    let mut command = target.program(&*OLDIRON, &format!("deploy {words}"));
    let path = format!("{}:{}", target.path("tools").display(), env::var("PATH").unwrap());
    command.env("PATH", path).env("HOME", target.path("home"));
    command
}

fn deploy(target: &Target, release: &str) -> Command {
    target.write("my bundle/licenses/release", release);
    target.reseal();
    let mut command = create_oldiron_command(target, "");
    command.args(["my bundle", "machine"]);
    command
}

/// The current release, the previous one, and how many directories there are.
#[track_caller]
fn assert_releases(target: &Target, current: &str, previous: &str, directory_count: usize) {
    let release = |link: &str| target.read(&format!("home/oldiron/{link}/licenses/release"));
    assert_eq!([release("current"), release("previous")], [current, previous]);
    assert_eq!(target.path("home/oldiron/releases").read_dir().unwrap().count(), directory_count);
}

#[test]
fn deploys_only_what_passes_and_keeps_the_users_files() {
    let target = create_target();
    create_oldiron_command(&target, ROLLBACK).assert_exit_code(1).assert_output_contains("no previous bundle");
    deploy(&target, "first").assert_success();
    let own_files =
        ["a.gguf", "current/b.gguf", "current/bin/results.jsonl"].map(|name| format!("home/oldiron/{name}"));
    own_files.iter().for_each(|name| target.write(name, "mine"));
    deploy(&target, "second").assert_success();
    target.write("home/oldiron/previous/b.gguf", "mine too");
    deploy(&target, "third").assert_success().assert_output_contains("b.gguf.kept");

    target.add_mock_rule("probe-logits gpu", miscompute(0.9, "batch"));
    deploy(&target, "wrong").assert_exit_code(1).assert_output_contains("the one in use stays");
    assert_releases(&target, "third", "second", 2);
    create_oldiron_command(&target, ROLLBACK).assert_success();
    assert_releases(&target, "second", "third", 2);
    assert_eq!(own_files.map(|name| target.read(&name)), ["mine"; 3]);
    assert_eq!(target.read("home/oldiron/current/b.gguf.kept"), "mine too");
}

#[test]
fn a_corrupt_bundle_can_be_replaced_but_is_no_rollback_target() {
    for damaged in ["manifest.json", "bin/ironctl"] {
        let target = create_target();
        let damage = || target.write(&format!("home/oldiron/current/{damaged}"), "");
        deploy(&target, "first").assert_success();
        deploy(&target, "second").assert_success();
        target.write("home/oldiron/current/a.gguf", "mine");
        damage();
        deploy(&target, "third").assert_success();
        assert_releases(&target, "third", "first", 2);
        damage();
        create_oldiron_command(&target, ROLLBACK).assert_success();
        create_oldiron_command(&target, ROLLBACK)
            .assert_exit_code(1)
            .assert_output_contains("the previous bundle is damaged");
        assert_releases(&target, "first", "third", 2);
        assert_eq!(target.read("home/oldiron/current/a.gguf"), "mine");
    }
}

#[test]
fn a_bundle_that_cannot_start_is_removed() {
    let target = create_target();
    deploy(&target, "first").assert_success();
    let mut command = deploy(&target, "second");
    for ironctl in ["", "#!/bin/sh\nexit 132"] {
        target.write("my bundle/bin/ironctl", ironctl);
        command.assert_exit_code(1);
        assert_releases(&target, "first", "", 1);
    }
}

#[test]
fn a_running_server_keeps_its_bundle() {
    let target = create_target();
    deploy(&target, "first").assert_success();
    let first = target.path("home/oldiron/current").canonicalize().unwrap();
    target.add_mock_rule("llama-server", Action::Hang);
    let server = spawn_background(&mut target.program(first.join("bin/llama-server"), "--device none"));
    wait_until(|| !target.list_calls("llama-server").is_empty());
    deploy(&target, "first").assert_success().assert_output_contains("already in use");
    assert_releases(&target, "first", "", 1);
    deploy(&target, "second").assert_success();
    deploy(&target, "third").assert_success();
    assert!(first.join("libexec/llama").exists());
    drop(server);
    deploy(&target, "third").assert_success();
    assert_releases(&target, "third", "second", 2);
}

#[test]
fn the_newer_bundle_switches_to_and_from_one_that_cannot_read_its_manifest() {
    let target = create_target();
    deploy(&target, "old").assert_success();
    let old = target.path("home/oldiron/current").canonicalize().unwrap();
    fs::write(old.join("bin/ironctl"), "#!/bin/sh\necho 'possible values: new, rollback'; exit 1").unwrap();
    target.command("ironctl seal").arg(&old).arg("plan.json").assert_success();
    deploy(&target, "new").assert_success();
    create_oldiron_command(&target, ROLLBACK).assert_success();
    assert_releases(&target, "old", "new", 2);
    create_oldiron_command(&target, ROLLBACK).assert_success();
    assert_releases(&target, "new", "old", 2);
}

#[test]
fn accepts_a_tarball_and_a_home_relative_directory() {
    let target = create_target();
    target.reseal();
    target.program("tar", "-cf ps4.tar").arg("my bundle").assert_success();
    for (argument, directory) in [("~", "home"), ("~/a", "home/a"), ("~//b", "home/b")] {
        create_oldiron_command(&target, &format!("ps4.tar machine --to {argument}")).assert_success();
        assert!(target.path(directory).join("current/manifest.json").exists());
    }
    create_oldiron_command(&target, "ps4.tar machine --to ~you/a")
        .assert_exit_code(2)
        .assert_output_contains("in full");
    let unbuilt_host = create_oldiron_command(&target, "liverpool machine").assert_exit_code(1);
    create_oldiron_command(&target, "lost.tar.xz machine")
        .assert_exit_code(1)
        .assert_output_contains("does not exist")
        .assert_lacks("oldiron build", &unbuilt_host);
    create_oldiron_command(&target, "./tools machine").assert_exit_code(1).assert_output_contains("holds no bundle");
    assert!(!target.path("home/~").exists());
}
