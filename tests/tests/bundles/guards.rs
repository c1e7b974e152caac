//! Triggers each of the guard's refusals.

use crate::support::*;

const SELF_TEST_MESSAGE: &str = "testing the GPU";

fn use_driver_of(target: &Target, fixture_name: &str) {
    copy_tree(&get_fixture(fixture_name).join("driver"), &target.bundle("driver"));
}

#[test]
fn no_gpu() {
    let target = Target::from_fixture("liverpool-aco");
    let hidden =
        |command: &std::process::Command| with_mounts("[ ! -d /dev/dri ] || mount -t tmpfs none /dev/dri", command);
    hidden(&target.create_completion()).assert_exit_code(REFUSED);
    hidden(target.create_completion().args(["-ngl", "0"])).assert_exit_code(REFUSED);
    hidden(target.create_completion().env("OLDIRON_UNCHECKED", "1")).assert_success();
}

#[test]
fn a_library_that_only_the_loader_misses() {
    let target = Target::from_fixture("liverpool-aco");
    let mut patchelf = target.program(get_fixture("toolchain/bin/patchelf"), "--add-needed libabsent.so.1");
    patchelf
        .env("LD_LIBRARY_PATH", get_fixture("toolchain/lib"))
        .arg(target.bundle("driver/libvulkan_radeon.so"))
        .assert_success();
    assert_refused(&mut on_simulated_gpu(&target.create_completion()), "missing-library")
        .assert_output_contains("libabsent.so.1");
}

#[test]
fn a_driver_from_elsewhere() {
    let target = Target::from_fixture("liverpool-aco");
    let elsewhere = get_fixture("liverpool-aco/driver").display().to_string();
    let manifest = "my bundle/driver/radeon_icd.x86_64.json";
    target.write(manifest, &target.read(manifest).replace("./", &format!("{elsewhere}/")));
    assert_refused(&mut on_simulated_gpu(&target.create_completion()), "foreign-library");
}

#[test]
fn the_unpatched_driver() {
    let target = Target::from_fixture("liverpool");
    use_driver_of(&target, "stock");
    assert_refused(on_simulated_gpu(&target.create_completion()).env("OLDIRON_TIME_LIMIT", "4"), "compiler-hang");
}

#[test]
fn the_wrong_compiler() {
    let target = Target::from_fixture("liverpool");
    use_driver_of(&target, "liverpool-aco");
    assert_refused(&mut on_simulated_gpu(&target.create_completion()), "wrong-compiler");

    let target = Target::from_fixture("liverpool");
    target.wrap_engine("unset RADV_DEBUG");
    assert_refused(&mut on_simulated_gpu(&target.create_completion()), "wrong-compiler");
}

#[test]
fn the_wrong_gpu() {
    let target = Target::from_fixture("liverpool-aco");
    assert_refused(
        &mut wrap_command(&[get_fixture("sim-tahiti/bin/simulate")], &target.create_completion()),
        "wrong-gpu",
    )
    .assert_output_contains("TAHITI");
}

#[test]
fn a_gpu_that_computes_nothing() {
    let target = Target::from_fixture("liverpool");
    assert_refused(&mut on_simulated_gpu(&target.create_completion()), "empty-output");
    let check = on_simulated_gpu(&target.command("ironctl check --json")).assert_exit_code(1).json();
    let steps: Vec<_> =
        check["steps"].as_array().unwrap().iter().map(|step| format!("{} {}", step["name"], step["passed"])).collect();
    assert_eq!(steps.join(" "), r#""files" true "cpu" true "device" true "offload" true "output" false"#);
    assert_eq!(check["evidence"], "simulated-gpu");
}

#[test]
fn the_cpu_rejects_unlikely_gpu_tokens() {
    let target = Target::from_fixture("software");
    target.wrap_engine(r#"[ "$1 $3" != "probe-text gpu" ] || [ -z "$GPU" ] || { echo "$GPU"; exit; }"#);
    let check = |text: &str| {
        let gpu = serde_json::json!({ "kind": "text", "text": text, "tokens": [38, 38, 38, 38, 38, 38, 38, 38], "logit_gaps": [] });
        target.command("ironctl check --model SMOL").env("GPU", gpu.to_string()).assert_exit_code(1)
    };
    check("66666666").assert_output_contains("(wrong-answer)");
    target.command("ironctl check --model SMOL").assert_success().assert_output_contains("\"Paris");
}

#[test]
fn layers_left_on_the_cpu() {
    let target = Target::from_fixture("software");
    assert_refused(target.create_completion().args(["--fit-target", "9000000"]), "cpu-fallback")
        .assert_output_contains("too little free memory");
    let partial_offload = target
        .create_completion()
        .args(["-ngl", "2"])
        .assert_success()
        .assert_output_contains("2 of 3 layers are on the GPU");
    target
        .create_completion()
        .args(["-ngl", "0"])
        .assert_success()
        .assert_output_contains("0 of 3 layers are on the GPU");
    target.create_completion().assert_success().assert_lacks("layers are on the GPU", &partial_offload);
}

#[test]
fn a_read_only_bundle_and_a_full_disk() {
    let target = Target::from_fixture("software");
    let mounts = "mount --bind -o ro 'my bundle' 'my bundle'; mkdir -p cache state spare; \
        mount -t tmpfs -o size=16k none cache; head -c 16k /dev/zero > cache/filler; mount --bind cache state";
    let run = || with_mounts(mounts, target.create_completion().env("TMPDIR", target.path("spare"))).assert_success();
    let first_run = run();
    run().assert_lacks(SELF_TEST_MESSAGE, &first_run);
}

#[test]
fn a_lost_device_invalidates_the_pass() {
    // The simulated GPU can be lost and software Vulkan can pass; they share this boot's state.
    let (target, radeon) = (Target::from_fixture("software"), get_fixture("liverpool-aco/bin/ironctl"));
    target.create_completion().assert_success().assert_output_contains(SELF_TEST_MESSAGE);
    let mut bench = target.program(radeon, "run --unchecked llama-bench -p 8 -n 8 -m");
    bench.arg(target.bundle("share/self-test.gguf")).env("AMDGPU_SIM_LOSE_AFTER", "6");
    on_simulated_gpu(&bench).assert_failure().assert_output_contains("context is lost");
    target.create_completion().assert_success().assert_output_contains(SELF_TEST_MESSAGE);
}

#[test]
fn a_report_has_the_shader_and_no_names() {
    let target = Target::from_fixture("liverpool");
    use_driver_of(&target, "stock");
    target.reseal();
    target.write("kernel.log", "Jan 02 myconsole kernel: ring gfx timeout, for marguerite\n");
    let mut report = on_simulated_gpu(&target.command("ironctl report"));
    report.env("OLDIRON_TIME_LIMIT", "4").env("USER", "marguerite");
    let outcome = wrap_command(&["unshare", "-ru", "sh", "-ec", "hostname myconsole; exec \"$@\"", "sh"], &report)
        .assert_success();
    let report = outcome
        .assert_output_contains("ring gfx")
        .assert_does_not_leak("marguerite")
        .assert_does_not_leak("myconsole")
        .assert_does_not_leak("my bundle")
        .json();
    assert_eq!(report["check"]["failure"]["cause"], "compiler-hang");
    assert!(report["shader_ir"].as_str().unwrap().contains("load_num_workgroups"));
}
