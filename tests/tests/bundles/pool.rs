//! `ironctl pool` with emulated workers, each behind a real sshd.

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::faults::on_emulated_gpu;
use crate::support::*;
use crate::verification::list_verified_dispatches;

const JOB: &str = "llama-completion -m TINY -p hello -n 24 --temp 0 -no-cnv --no-warmup";

struct Pool {
    target: Target,
    servers: Vec<(BackgroundProcess, u16)>,
}

fn start_worker(target: &Target, number: u32, options: &str) -> (BackgroundProcess, u16) {
    let emulate = get_fixture("emu/bin/emulate").display().to_string();
    let variables = format!("OLDIRON_BOOT_ID=worker{number} GGML_VK_REPLAY_STATS=1");
    start_sshd(target, &format!("ForceCommand {variables} {emulate} {options} sh -c \"$SSH_ORIGINAL_COMMAND\"\n"))
}

impl Pool {
    /// Each worker is a machine of its own, whose emulator has these options.
    fn new(options: [&str; 2]) -> Self {
        let target = Target::from_fixture("liverpool-aco");
        std::fs::create_dir(target.path("far away")).unwrap();
        symlink(target.bundle(""), target.path("far away/current")).unwrap();
        let servers = (0..).zip(options).map(|(number, options)| start_worker(&target, number, options)).collect();
        Self { servers, target }
    }

    fn get_destination(&self, worker: usize) -> String {
        format!("ssh://127.0.0.1:{}", self.servers[worker].1)
    }

    fn run(&self, flags: &str) -> Command {
        let ssh = "-oIdentityFile=user_key -oStrictHostKeyChecking=no -oUserKnownHostsFile=known -oLogLevel=error";
        let mut pool = self.target.command(&format!(
            "ironctl pool {ssh} {} {} --to",
            self.get_destination(0),
            self.get_destination(1)
        ));
        let job = self.target.command(&format!("{JOB} {flags}"));
        on_emulated_gpu(pool.arg(self.target.path("far away")).args(["--", "llama-completion"]).args(job.get_args()))
    }

    fn wait_for_no_workers(&self) {
        let pattern = format!("{}.*ggml-rpc-server", self.target.bundle("").display());
        wait_until(|| Command::new("pgrep").args(["-f", &pattern]).capture_outcome().stdout.is_empty());
    }
}

#[test]
fn two_workers_give_the_text_of_one_gpu_and_replay_their_graphs() {
    let pool = Pool::new(["", ""]);
    let alone = on_emulated_gpu(&pool.target.command(JOB)).assert_success().stdout;
    let pooled = pool.run("--device RPC0,RPC1 -ts 1,2").assert_success();
    assert_eq!(pooled.stdout, alone);
    for worker in [0, 1] {
        assert!(
            pooled.stderr.contains(&format!("{}: ggml_vulkan: 16 replays so far", pool.get_destination(worker))),
            "{pooled:#?}"
        );
    }
    assert_eq!(pool.run("").assert_success().stdout, alone, "with this machine's own GPU too");
    pool.wait_for_no_workers();
}

#[test]
fn workers_verify_the_graphs_that_they_are_sent() {
    let pool = Pool::new(["", ""]);
    // The head node computes nothing, so every dispatch in the shared state directory is a worker's.
    pool.run("--device RPC0,RPC1").assert_success();
    assert!(!list_verified_dispatches(&pool.target).is_empty());
}

#[test]
fn a_worker_that_fails_its_guard_is_named_and_nothing_runs() {
    let pool = Pool::new(["", "--fault wrong@1"]);
    let outcome = pool
        .run("")
        .assert_exit_code(1)
        .assert_output_contains(&format!("{}: oldiron: refused (wrong-answer)", pool.get_destination(1)));
    assert_eq!(outcome.assert_output_contains(&format!("the worker {} failed", pool.get_destination(1))).stdout, "");
    pool.wait_for_no_workers();
}

#[test]
fn a_worker_that_loses_its_gpu_is_named_and_no_wrong_text_is_printed() {
    let mut pool = Pool::new(["", ""]);
    let whole = pool.run("--device RPC0,RPC1 -ts 1,2").assert_success().stdout;
    // With no guard before it, the fault comes in the job.
    pool.servers[1] = start_worker(&pool.target, 1, "--fault timeout@60 env OLDIRON_UNCHECKED=1");
    let cut = pool
        .run("--device RPC0,RPC1 -ts 1,2")
        .assert_exit_code(74)
        .assert_output_contains(&format!("the worker {} dropped out", pool.get_destination(1)));
    assert!(whole.starts_with(cut.stdout.trim_end()) && cut.stdout.len() < whole.len(), "{cut:#?}");
    pool.wait_for_no_workers();
}

#[test]
fn a_worker_of_another_release_is_named() {
    let pool = Pool::new(["", ""]);
    std::fs::remove_file(pool.target.path("far away/current")).unwrap();
    pool.run("")
        .assert_exit_code(1)
        .assert_output_contains(&format!("the worker {} did not start", pool.get_destination(0)));
    copy_tree(&pool.target.bundle(""), &pool.target.path("far away/current"));
    pool.target.edit_plan(|plan| plan["versions"]["llama_cpp"] = "1.1.0".into());
    pool.run("")
        .assert_exit_code(1)
        .assert_output_contains(&format!("the worker {} has oldiron", pool.get_destination(0)))
        .assert_output_contains("llama.cpp 1.1.0");
}

#[test]
fn a_standalone_worker_listens_on_loopback_and_reports_failures() {
    let target = Target::from_fixture("liverpool-aco");
    target.command("ggml-rpc-server --prot 1").assert_exit_code(1).assert_output_contains("has no flag `--prot`");
    assert_refused(&mut on_simulated_gpu(&target.command("ggml-rpc-server")), "empty-output");
    let port = find_free_port();
    let start_worker = || on_emulated_gpu(&target.command(&format!("ggml-rpc-server -p {port}")));
    let _first = spawn_background(&mut start_worker());
    let listening = format!(" 0100007F:{port:04X} 00000000:0000 0A");
    wait_until(|| std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&listening));
    start_worker().assert_exit_code(1);
    let unreachable = format!("{JOB} --rpc 127.0.0.1:{}", find_free_port());
    on_emulated_gpu(&target.command(&unreachable))
        .assert_exit_code(1)
        .assert_output_contains("an RPC worker does not answer");
}
