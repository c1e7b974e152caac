//! The choice between the bundle's own kernels and llama.cpp's.

use serde_json::json;

use crate::support::*;

const OWN: &str = "kernels=own";
const UPSTREAM: &str = "kernels=upstream";

fn ran_with(target: &Target, kernels: &str) -> bool {
    target.list_calls("llama-completion check_offload=true").pop().unwrap().contains(kernels)
}

#[track_caller]
fn assert_times_only_upstream(target: &Target) {
    target.write(mock::CALLS_FILE, "");
    let speeds = target.command("ironctl bench -m TINY --json").assert_success().json();
    assert_eq!(speeds.get("gpu_upstream_kernels"), Some(&json!(null)));
    assert_eq!(
        [target.list_calls("llama-bench").len(), target.list_calls(&format!("llama-bench {UPSTREAM}")).len()],
        [2, 2],
        "on the GPU and on the CPU"
    );
}

#[test]
fn each_kernel_selection_has_its_own_pass() {
    let target = Target::create_mock_ps4();
    target.create_completion().assert_success();
    assert!(ran_with(&target, OWN));
    for same in ["", " Own"] {
        target.assert_uses_cached_pass(target.create_completion().env("OLDIRON_KERNELS", same));
    }
    for other in ["upstream", "always"] {
        target
            .create_completion()
            .env("OLDIRON_KERNELS", other)
            .assert_success()
            .assert_output_contains(SELF_TEST_MESSAGE);
    }
    target
        .create_completion()
        .env("OLDIRON_KERNELS", "ours")
        .assert_exit_code(1)
        .assert_output_contains("OLDIRON_KERNELS is `ours`");
}

#[test]
fn wrong_custom_kernels_fall_back_to_upstream() {
    let target = Target::create_mock_ps4();
    target.add_mock_rule(&format!("probe-logits gpu {OWN}"), miscompute(0.4, "q4_K, 3 columns"));
    target
        .create_completion()
        .assert_success()
        .assert_output_contains("own kernels failed (wrong-answer)")
        .assert_output_contains("from now on");
    assert!(ran_with(&target, UPSTREAM));
    target.assert_uses_cached_pass(&mut target.create_completion());
    target
        .create_completion()
        .env("OLDIRON_BOOT_ID", "next")
        .assert_success()
        .assert_output_contains(SELF_TEST_MESSAGE);
    assert_eq!(
        target.list_calls(&format!("probe-logits gpu {OWN}")).len(),
        1,
        "the custom kernels are not tested again"
    );
    assert!(ran_with(&target, UPSTREAM));
    assert_refused(target.create_completion().env("OLDIRON_KERNELS", "own"), "wrong-answer");

    target
        .command("ironctl check -- -ub 8")
        .assert_success()
        .assert_output_contains("from now on")
        .assert_output_contains("passed on");
    target.assert_uses_cached_pass(target.create_completion().args(["-ub", "8"]));
    assert!(ran_with(&target, UPSTREAM));
}

#[test]
fn no_fallback_is_recorded_if_upstream_fails_too() {
    let target = Target::create_mock_ps4();
    target.add_mock_rule("probe-logits gpu", miscompute(0.4, "batch"));
    assert_refused(&mut target.create_completion(), "wrong-answer");
    assert_eq!(target.list_calls(&format!("probe-logits gpu {UPSTREAM}")).len(), 1);
    target.clear_mock_rules();
    target.create_completion().assert_success();
    assert!(ran_with(&target, OWN));
}

#[test]
fn custom_and_upstream_kernels_are_both_timed() {
    let target = Target::create_mock_ps4();
    target.add_mock_rule(&format!("llama-bench {UPSTREAM}"), Action::Speed(25.0));
    target
        .command("ironctl bench -m TINY")
        .assert_success()
        .assert_output_contains("GPU                10.00")
        .assert_output_contains("GPU, upstream      25.00");
    let speeds = target.command("ironctl report -m TINY").assert_success().json()["speeds"].take();
    assert_eq!([&speeds["own"]["prompt"], &speeds["upstream"]["prompt"]], [&json!(10.0), &json!(25.0)]);
    target
        .command("ironctl tune -m TINY --apply")
        .assert_success()
        .assert_output_contains("best: llvm OLDIRON_KERNELS=upstream,");
    target.create_completion().assert_success();
    assert!(ran_with(&target, UPSTREAM));
    assert_times_only_upstream(&target);
}

#[test]
fn a_gpu_without_custom_kernels_uses_only_upstream() {
    let (software, navi) = (Target::create_mock(), Target::create_mock_ps4());
    navi.edit_plan(|plan| plan["gpu"]["gfx_level"] = "gfx10".into());
    for target in [software, navi] {
        assert_times_only_upstream(&target);
        let self_test_count = target.count_self_tests();
        target.add_mock_rule("probe-logits gpu", miscompute(0.4, "batch"));
        assert_refused(&mut target.create_completion(), "wrong-answer");
        assert_eq!(target.count_self_tests(), self_test_count + 1, "there are no other kernels to test");
    }
}
