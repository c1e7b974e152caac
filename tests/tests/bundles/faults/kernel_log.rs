//! Which lines of the kernel log stop a run, and where the engine reads them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use oldiron_protocol::Event;
use serde_json::json;

use super::{SOFT_RECOVERY, VM_FAULT, append_kernel_log, on_emulated_gpu};
use crate::server::Server;
use crate::support::*;

const SERVER: &str = "ironctl run --unchecked llama-server -m TINY -c 512";
const OTHER_GPUS_FAULT: &str = "amdgpu 0000:09:00.0: amdgpu: GPU fault detected: 146 0x0c80440c\n";
const SENSOR_MESSAGE: &str = "amdgpu: [powerplay] failed to send message 282 ret is 254";
/// Shows `journal.txt`, or no entry if there is no such file.
const MOCK_JOURNALCTL: &str = r#"#!/bin/sh
[ -e journal.txt ] || exit 0
case "$*" in
  *--show-cursor*) printf 'amdgpu: ring gfx timeout, an old one\n-- cursor: s=7\n' ;;
  *--follow*--after-cursor=s=7*) echo $$ > follower.pid; exec tail -n +1 -s 0.05 -f journal.txt ;;
esac
"#;

fn write_script(target: &Target, name: &str, script: &str) {
    target.write("script", script);
    fs::set_permissions(target.path("script"), fs::Permissions::from_mode(0o755)).unwrap();
    // Copied by another process, because a file that any thread here has open for writing cannot be executed.
    copy_tree(&target.path("script"), &target.path(name));
}

/// As a user for whom /dev/kmsg does not open, with the mock `journalctl`.
fn run_without_kmsg(target: &Target, inner: &Command) -> Command {
    fs::create_dir_all(target.path("mock")).unwrap();
    write_script(target, "mock/journalctl", MOCK_JOURNALCTL);
    let setup = "[ ! -e /dev/kmsg ] || { mount --bind /dev/kmsg /dev/kmsg; mount -o remount,bind,nodev /dev/kmsg; }";
    with_mounts(&format!("{setup}; unset OLDIRON_KERNEL_LOG; PATH=$PWD/mock:$PATH"), inner)
}

fn wait_for_follower_pid(target: &Target) -> String {
    wait_until(|| target.read("follower.pid").ends_with('\n'));
    target.read("follower.pid").trim().into()
}

/// A zombie has ended too: reaping an orphan is up to init.
fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn lines_about_other_devices_do_not_stop_a_run() {
    let target = Target::from_fixture("liverpool");
    let mut server = Server::start(&mut on_emulated_gpu(&target.command(SERVER)));
    for line in [
        OTHER_GPUS_FAULT,
        "amdgpu 0000:09:00.0: amdgpu: ring gfx timeout, but soft recovered\n",
        "amdgpu 0000:04:00.0: amdgpu: ring vcn_dec_0 timeout, signaled seq=5, emitted seq=6\n",
        "radeon 0000:02:00.0: ring 0 stalled for more than 10080msec\n",
        &format!("{SENSOR_MESSAGE}\n"),
    ] {
        append_kernel_log(&target, line);
        assert_eq!(server.post("completion", json!({ "prompt": "a", "n_predict": 2 })).status, 200, "{line}");
    }
    append_kernel_log(&target, &format!("{OTHER_GPUS_FAULT}{VM_FAULT}"));
    assert_eq!(server.get("health").status, 503);
    assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
}

#[test]
fn a_repeated_harmless_message_starts_the_launcher_once() {
    let target = Target::from_fixture("liverpool");
    write_script(&target, "counter", "#!/bin/sh\necho \"$3\" >> calls\nexec 'my bundle/bin/ironctl' \"$@\"\n");
    target.override_engine_config(r#""launcher": "$PWD/counter""#);
    let server = Server::start(&mut on_emulated_gpu(&target.command(SERVER)));
    for second in 10..20 {
        for prefix in [
            format!("3,9{second},{second}000000,-;"),
            format!("Jan  7 10:00:{second} ps4 kernel: "),
            format!("Jan  7 10:00:{second} ps4 kernel: [   {second}.000001]"),
        ] {
            append_kernel_log(&target, &format!("{prefix}{SENSOR_MESSAGE}\n"));
            assert_eq!(server.get("health").status, 200);
        }
    }
    let events = Vec::from_iter(target.read("calls").lines().map(|line| line.parse::<Event>().unwrap()));
    assert!(matches!(events[..], [Event::KernelLogLines { .. }]), "{events:?}");
    append_kernel_log(&target, &format!("{SENSOR_MESSAGE}\n{SOFT_RECOVERY}"));
    assert_eq!(server.get("health").status, 503);
}

#[test]
fn the_guard_ignores_a_wedge_of_a_gpu_that_is_not_the_hosts() {
    let target = Target::from_fixture("liverpool");
    for (card, id, pci_address) in [("card0", "67DF", "0000:09:00.0"), ("card1", "9920", "0000:04:00.0")] {
        let uevent = format!("DRIVER=amdgpu\nPCI_ID=1002:{id}\nPCI_SLOT_NAME={pci_address}\n");
        target.write(&format!("class/drm/{card}/device/uevent"), &uevent);
    }
    let complete = || with_mounts("mount --bind class /sys/class", &on_emulated_gpu(&target.create_completion()));
    append_kernel_log(&target, "amdgpu 0000:09:00.0: amdgpu: GPU Recovery Failed: -110\n");
    complete().assert_success();
    append_kernel_log(&target, "amdgpu 0000:04:00.0: amdgpu: GPU Recovery Failed: -110\n");
    assert_refused(&mut complete(), "gpu-wedged");
}

#[test]
fn the_journal_is_followed_where_only_it_is_readable() {
    let target = Target::from_fixture("liverpool");
    target.write("journal.txt", OTHER_GPUS_FAULT);
    let mut server = Server::start(&mut run_without_kmsg(&target, &on_emulated_gpu(&target.command(SERVER))));
    let follower_pid = wait_for_follower_pid(&target);
    assert_eq!(server.post("completion", json!({ "prompt": "a", "n_predict": 2 })).status, 200);
    mock::append_line(&target.path("journal.txt"), VM_FAULT.trim_end());
    wait_until(|| server.get("health").status == 503);
    assert_eq!(server.wait_for_exit_code(), Some(GPU_FAULT));
    wait_until(|| !is_running(&follower_pid));
}

#[test]
fn journalctl_does_not_outlive_a_killed_engine() {
    let target = Target::from_fixture("liverpool");
    target.write("journal.txt", "");
    let mut server = Server::start(&mut run_without_kmsg(&target, &on_emulated_gpu(&target.command(SERVER))));
    let follower_pid = wait_for_follower_pid(&target);
    assert!(is_running(&follower_pid));
    server.kill();
    wait_until(|| !is_running(&follower_pid));
}

#[test]
fn undetectable_vm_faults_are_announced_once_in_a_boot() {
    let target = Target::from_fixture("liverpool");
    let job = || target.command("ironctl run --unchecked llama-completion -m TINY -p hello -n 40 --ignore-eos -no-cnv");
    let count_warnings = |command: &mut Command| command.assert_success().stderr.matches("(no-kernel-log)").count();
    let count_without_kmsg = |inner: &Command| count_warnings(&mut run_without_kmsg(&target, inner));

    assert_eq!(count_warnings(&mut on_emulated_gpu(&job())), 0, "the log is readable");
    assert_eq!(
        count_without_kmsg(&on_emulated_gpu(&wrap_command(&["env", "AMDGPU_SIM_DRM_MINOR=55"], &job()))),
        0,
        "Linux 6.7"
    );
    assert_eq!(count_without_kmsg(&on_simulated_gpu(&job())), 0, "the simulated GPU");
    target.write("journal.txt", "");
    assert_eq!(count_without_kmsg(&on_emulated_gpu(&job())), 0, "the journal is readable");
    fs::remove_file(target.path("journal.txt")).unwrap();

    assert_eq!(count_without_kmsg(&on_emulated_gpu(&job())), 1);
    assert_eq!(count_without_kmsg(&on_emulated_gpu(&job())), 0);
    assert_eq!(count_without_kmsg(on_emulated_gpu(&job()).env("OLDIRON_BOOT_ID", "next")), 1);
}
