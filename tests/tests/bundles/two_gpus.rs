//! A host with cards of two families, both emulated.

use std::process::Command;

use crate::support::*;

const JOB: &str = "llama-completion -m TINY -p hello -n 8 --temp 0 -no-cnv";

fn emulate_both(options: &[&str], inner: &Command) -> Command {
    let emulate = get_fixture("emu-two-cards/bin/emulate");
    wrap_command(&[&[emulate.to_str().unwrap()], options].concat(), inner)
}

#[test]
fn each_gpu_is_tested_and_a_split_run_matches_a_single_gpu() {
    let target = Target::from_fixture("two-cards");
    let check = emulate_both(&[], &target.command("ironctl check")).assert_success();
    let check = check
        .assert_output_contains("GPU 0, ")
        .assert_output_contains("GPU 1, ")
        .assert_output_contains("RADV POLARIS10")
        .assert_output_contains("RADV HAWAII");
    assert_eq!(
        check.assert_output_contains("0 misses, 0 shipped caches from another").stdout.matches("ok    batch").count(),
        2
    );

    let text = |flags: &str| emulate_both(&[], &target.command(&format!("{JOB} {flags}"))).assert_success();
    let split = text("-ts 1,2 -v")
        .assert_output_contains("Vulkan0 model buffer")
        .assert_output_contains("Vulkan1 model buffer");
    assert_eq!([&split.stdout, &split.stdout], [&text("-dev Vulkan0").stdout, &text("-dev Vulkan1").stdout]);
}

#[test]
fn the_error_names_a_faulty_or_missing_gpu() {
    let target = Target::from_fixture("two-cards");
    for (gpu, family) in [("0", "POLARIS10"), ("1", "HAWAII")] {
        let mut faulty = emulate_both(&["--fault", "wrong@1", "--faulty-gpu", gpu], &target.command(JOB));
        let stderr = faulty.assert_exit_code(REFUSED).stderr;
        assert!(stderr.lines().any(|line| line.contains("refused") && line.contains(family)), "{stderr}");
    }
    let mut gone = emulate_both(&[], &wrap_command(&["env", "-u", "AMDGPU1_GPU_ID"], &target.command(JOB)));
    assert_refused(&mut gone, "no-device").assert_output_contains("lists 1 of RADV HAWAII, and the driver finds 0");
}
