//! The service's unit, and what the service waits for. systemd's commands are mocks here, and the bundles suite
//! runs a real systemd. Each test changes only namespaces of its own.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use crate::support::*;

const USER_UNIT: &str = "config/systemd/user/oldiron.service";
/// `service install` ends with this status here, because the mock systemctl starts nothing.
const NOT_RUNNING: i32 = 3;
/// Replaces /sys/class and /dev with the target's directories `class` and `dev`.
const MOCK_DEVICES: &str = "mkdir -p class dev/dri; touch dev/null; mount --bind /dev/null dev/null; \
    mount --rbind dev /dev; mount --bind class /sys/class";

fn create_install_command(target: &Target, flags: &str) -> Command {
    fs::create_dir_all(target.path("mocks")).unwrap();
    for program in ["systemctl", "loginctl", "journalctl"].map(|name| target.path("mocks").join(name)) {
        if !program.exists() {
            symlink("/bin/true", program).unwrap();
        }
    }
    let mut install = target.command(&format!("ironctl service install {flags} --port {}", find_free_port()));
    install.env("PATH", format!("{}:{}", target.path("mocks").display(), env::var("PATH").unwrap()));
    wrap_command(&["env", "-u", "SUDO_USER"], &install)
}

/// A server with the `Environment=` settings of the unit that `install` writes.
fn create_service_command(target: &Target, flags: &str) -> Command {
    create_install_command(target, "-m TINY -dev none").assert_exit_code(NOT_RUNNING);
    let mut server = target.command(&format!("llama-server {flags}"));
    server.envs(target.read(USER_UNIT).lines().filter_map(|line| line.strip_prefix("Environment=")?.split_once('=')));
    server
}

/// Runs `command` in a network namespace, and `setup` there once the file `ready` exists.
fn with_late_network(setup: &str, command: &Command) -> Command {
    let script = format!(
        r#"ip link set lo up; "$@" & until [ -e ready ] || ! kill -0 $!; do sleep 0.05; done; {setup}; wait $!"#
    );
    wrap_command(&["unshare", "-rn", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", &script, "sh"], command)
}

/// Asserts that the service logs that it waits for `resource`, and starts the server only after `provide_resource`.
#[track_caller]
fn assert_waits_for(target: &Target, mut service: Command, resource: &str, provide_resource: impl FnOnce()) {
    service.stdout(Stdio::null()).stderr(File::create(target.path("log")).unwrap());
    let mut process = BackgroundProcess(service.spawn().unwrap());
    let is_waiting = || target.read("log").lines().any(|line| line.contains("waiting") && line.contains(resource));
    wait_until(|| is_waiting() || process.0.try_wait().unwrap().is_some());
    assert!(is_waiting(), "{}", target.read("log"));
    assert_eq!(target.list_calls("llama-server").len(), 0);
    provide_resource();
    assert!(process.0.wait().unwrap().success(), "{}", target.read("log"));
    assert_eq!(target.list_calls("llama-server").len(), 1);
}

fn add_render_node(target: &Target, name: &str, driver: &str) {
    target.write(&format!("dev/dri/{name}"), "");
    target.write(&format!("class/drm/{name}/device/uevent"), &format!("DRIVER={driver}\n"));
}

#[test]
fn the_service_waits_for_its_address() {
    let target = Target::create_mock();
    let service = create_service_command(&target, "-m TINY --host 127.0.0.1,192.0.2.1");
    let service = with_late_network("ip address add 192.0.2.1/32 dev lo", &service);
    assert_waits_for(&target, service, "192.0.2.1", || target.write("ready", ""));
}

#[test]
fn the_service_waits_for_its_host_name() {
    let target = Target::create_mock();
    target.write("etc/nsswitch.conf", "hosts: files\n");
    let service = create_service_command(&target, "-m TINY --host console.test");
    let service = with_mounts("mount --bind etc /etc", &service);
    assert_waits_for(&target, service, "console.test", || target.write("etc/hosts", "127.0.0.1 console.test\n"));
}

#[test]
fn the_service_waits_for_the_render_node() {
    let target = Target::create_mock_ps4();
    add_render_node(&target, "renderD128", "i915");
    let service = with_mounts(MOCK_DEVICES, &create_service_command(&target, "-m TINY"));
    assert_waits_for(&target, service, "/dev/dri", || add_render_node(&target, "renderD129", "amdgpu"));
}

#[test]
fn the_service_waits_for_its_model_file() {
    let target = Target::create_mock();
    let service = create_service_command(&target, "-m disk/model.gguf");
    assert_waits_for(&target, service, "disk/model.gguf", || target.write("disk/model.gguf", "GGUF"));
}

#[test]
fn the_service_retries_a_download_once_there_is_a_route() {
    let target = Target::create_mock();
    let service = with_late_network("ip route add default dev lo", &create_service_command(&target, "-hf common"));
    assert_waits_for(&target, service, "route", || {
        target.write("hub/common.gguf", "GGUF");
        target.write("ready", "");
    });
}

#[test]
fn install_requires_access_to_the_render_node() {
    let target = Target::create_mock_ps4();
    // Without root's capabilities, so that the node's mode applies.
    let install = |flags: &str| {
        let as_user =
            wrap_command(&["unshare", "--map-user=1000", "--map-group=1000"], &create_install_command(&target, flags));
        with_mounts(MOCK_DEVICES, &as_user)
    };
    install("-m TINY").assert_exit_code(1).assert_output_contains("(no-device)");
    add_render_node(&target, "renderD128", "amdgpu");
    target.program("chmod", "000 dev/dri/renderD128").assert_success();
    install("-m TINY").assert_exit_code(1).assert_output_contains("(render-permission)");
    assert!(!target.path(USER_UNIT).exists());
    install("-m TINY -dev none").assert_exit_code(NOT_RUNNING);
    target.program("chmod", "660 dev/dri/renderD128").assert_success();
    install("-m TINY").assert_exit_code(NOT_RUNNING);
}

#[test]
fn only_the_system_service_gets_the_capability_to_read_the_kernel_log() {
    let target = Target::create_mock();
    fs::create_dir(target.path("etc")).unwrap();
    with_mounts("mount --bind etc /etc", &create_install_command(&target, "--system -m TINY"))
        .assert_exit_code(NOT_RUNNING);
    create_install_command(&target, "-m TINY").assert_exit_code(NOT_RUNNING);
    let has_capability = |unit| target.read(unit).lines().any(|line| line == "AmbientCapabilities=CAP_SYSLOG");
    // A user's systemd cannot grant a capability, and would fail to start the unit.
    assert_eq!(["etc/systemd/system/oldiron.service", USER_UNIT].map(has_capability), [true, false]);
}
