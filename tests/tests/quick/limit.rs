//! The run limit. The engine measures the work, and the launcher acts on it.

use crate::support::*;

const WARNING: &str = "long runs since boot";

#[test]
fn short_runs_are_not_counted_as_long_ones() {
    let target = Target::create_mock_ps4();
    target.add_mock_rule("llama-completion", Action::Work(0.02));
    let short_runs = [(); 13].map(|()| target.create_completion().assert_success());
    target.command("ironctl bench -m TINY").assert_success();
    target.add_mock_rule("llama-completion", Action::Work(12.0));
    let long_run = target.create_completion().assert_success();
    for short_run in short_runs {
        short_run.assert_lacks(WARNING, &long_run);
    }
}

#[test]
fn long_work_is_counted_until_a_reboot() {
    let target = Target::create_mock_ps4();
    let bench = || target.command("ironctl bench -m TINY");
    target.add_mock_rule("llama-server", Action::Work(6.0));
    let below_limit = target.command("llama-server -m TINY").assert_success();
    let at_limit = target
        .command("llama-server -m TINY")
        .assert_success()
        .assert_output_contains("the work of 12 long runs since boot, and this host's limit is 12");
    below_limit.assert_lacks(WARNING, &at_limit);
    std::fs::remove_dir_all(target.path("cache")).unwrap();
    target.create_completion().assert_success().assert_output_contains("reboot soon");
    target.create_completion().args(["--device", "none"]).assert_success().assert_lacks(WARNING, &at_limit);
    bench().assert_exit_code(1).assert_output_contains("(run-limit)");
    bench().env("OLDIRON_BOOT_ID", "next").assert_success();
}

#[test]
fn a_variable_changes_the_limit() {
    let target = Target::create_mock_ps4();
    target.add_mock_rule("llama-completion", Action::Work(12.0));
    target.create_completion().assert_success();
    let bench = |limit: &str| target.command("ironctl bench -m TINY").env("OLDIRON_RUN_LIMIT", limit).capture_outcome();
    assert_eq!(["none", " None ", "13", "12", ""].map(|limit| bench(limit).code.unwrap()), [0, 0, 0, 1, 1]);
    for ambiguous in ["0", "-1", "a dozen"] {
        bench(ambiguous).assert_output_contains(&format!("OLDIRON_RUN_LIMIT is `{ambiguous}`"));
    }
}
