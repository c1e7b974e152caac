use std::process::Command;

use crate::support::*;

fn create_doctor_command(target: &Target) -> Command {
    target.command("ironctl doctor --root machine")
}

#[test]
fn reads_the_machine_and_the_kernel_log() {
    let target = Target::create_mock_ps4();
    let card = |driver| {
        target.write("machine/sys/class/drm/card1/device/uevent", &format!("DRIVER={driver}\nPCI_ID=1002:9920\n"))
    };
    card("amdgpu");
    target.write("machine/proc/sys/kernel/osrelease", "5.15.15-ps4\n");
    create_doctor_command(&target).assert_success();
    target.write("machine/sys/class/drm/card1/device/drm/renderD128/dev", "");
    create_doctor_command(&target).assert_exit_code(1).assert_output_contains("(render-permission)");
    card("radeon");
    target.write("machine/proc/sys/kernel/osrelease", "5.4.247\n");
    target.write("kernel.log", "amdgpu: ring gfx timeout, signaled seq=1\n");
    create_doctor_command(&target)
        .assert_exit_code(1)
        .assert_output_contains("amdgpu.cik_support=1")
        .assert_output_contains("(kernel-too-old)")
        .assert_output_contains("(ring-timeout)");
}

#[test]
fn names_a_gpu_that_failed_to_start() {
    let target = Target::create_mock_ps4();
    target.write("machine/sys/bus/pci/devices/0000:00:01.0/uevent", "PCI_CLASS=30000\nPCI_ID=1002:9920\n");
    let without_module = create_doctor_command(&target).assert_exit_code(1);
    target.write("machine/sys/module/amdgpu/initstate", "live\n");
    create_doctor_command(&target)
        .assert_exit_code(1)
        .assert_output_contains("(gpu-init-failed)")
        .assert_lacks("Load the amdgpu module", &without_module);
    target
        .write("kernel.log", "Direct firmware load for amdgpu/liverpool_me.bin failed\nFatal error during GPU init\n");
    let problems = create_doctor_command(&target).arg("--json").assert_exit_code(1).json();
    let causes = Vec::from_iter(problems.as_array().unwrap().iter().map(|problem| &problem["cause"]));
    assert_eq!(causes, ["firmware-missing", "gpu-init-failed"]);
}

#[test]
fn detects_the_installed_libc() {
    let target = Target::create_mock();
    target.write("machine/etc/os-release", "ID=arch\n");
    create_doctor_command(&target).assert_success();
    target.write("machine/lib/ld-musl-x86_64.so.1", "");
    create_doctor_command(&target).assert_exit_code(1).assert_output_contains("has musl");
    target.write("machine/lib64/libc.so.6", "GNU C Library stable release version 2.17, by its authors");
    create_doctor_command(&target)
        .assert_exit_code(1)
        .assert_output_contains("(libc-too-old): this system has glibc 2.17,");
}

#[test]
fn an_smu_timeout_is_reported_and_retested_but_does_not_block_the_gpu() {
    let target = Target::create_mock();
    target.create_completion().assert_success();
    target.write("kernel.log", "amdgpu: last message was failed ret is 0\n");
    create_doctor_command(&target).assert_exit_code(1).assert_output_contains("(gpu-wedged)");
    target.create_completion().assert_success().assert_output_contains(SELF_TEST_MESSAGE);
    target.write("kernel.log", "amdgpu: last message was failed ret is 0\namdgpu: GPU Recovery Failed: -110\n");
    assert_refused(&mut target.create_completion(), "gpu-wedged");
}
