//! `ironctl service` under a real systemd, with OpenAI's own client.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::server::get_test_model;
use crate::support::*;

const FAST_RESTART_CONFIG: &str = "[Service]\nRestartSec=100ms\n";

struct Systemd<'a> {
    target: &'a Target,
    scope: &'static str,
    group: PathBuf,
    namespaces: Option<BackgroundProcess>,
}

fn get_own_cgroup() -> PathBuf {
    let mounts = Command::new("findmnt").args(["-nt", "cgroup2", "-o", "TARGET"]).assert_success().stdout;
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap();
    Path::new(mounts.lines().next().unwrap()).join(own)
}

impl<'a> Systemd<'a> {
    fn boot(target: &'a Target, scope: &'static str) -> Self {
        let group = get_own_cgroup().join(format!("oldiron-test-{}-{scope}", std::process::id()));
        fs::create_dir(&group).unwrap();
        fs::create_dir_all(target.path("run")).unwrap();
        let mut start = target.program("sh", "-c");
        start.arg("echo $$ > \"$0/cgroup.procs\" && exec \"$@\"").arg(&group);
        start.args("unshare --cgroup --mount --uts --pid --kill-child --mount-proc sh".split(' '));
        start.arg(get_project_root().join("tests/tests/bundles/systemd.sh")).arg(scope).arg(target.path(""));
        let namespaces = Some(spawn_background(start.env("XDG_RUNTIME_DIR", target.path("run"))));
        let systemd = Self { target, scope, group, namespaces };
        wait_until(|| fs::remove_file(target.path("isolated")).is_ok());
        wait_until(|| systemd.systemctl("is-system-running").capture_outcome().stdout.starts_with(['r', 'd']));
        systemd
    }

    fn enter_namespaces(&self, command: &Command) -> Command {
        let outside = self.namespaces.as_ref().unwrap().0.id();
        let mut first = String::new();
        wait_until(|| {
            first = self.target.program("pgrep", &format!("-P {outside}")).capture_outcome().stdout;
            !first.is_empty()
        });
        let directory = format!("--wd={}", self.target.path("").display());
        let mut entering = wrap_command(&["nsenter", "--all", "--target", first.trim(), &directory], command);
        entering.env("XDG_RUNTIME_DIR", self.target.path("run")).env_remove("DBUS_SESSION_BUS_ADDRESS");
        entering
    }

    fn systemctl(&self, words: &str) -> Command {
        self.enter_namespaces(&self.target.program("systemctl", &format!("--{} {words}", self.scope)))
    }

    fn get_property(&self, name: &str) -> String {
        self.systemctl(&format!("show --value -p {name} oldiron")).assert_success().stdout.trim().into()
    }

    /// Waits until a new process answers.
    fn assert_restarts(&self, ironctl: &Path, cause: impl FnOnce()) {
        let before = self.get_property("MainPID");
        cause();
        wait_until(|| self.get_property("MainPID") != before);
        wait_until(|| {
            self.enter_namespaces(&self.target.program(ironctl, "service status")).capture_outcome().code == Some(0)
        });
    }
}

impl Drop for Systemd<'_> {
    fn drop(&mut self) {
        drop(self.namespaces.take());
        let mut remove = Command::new("find");
        remove.arg(&self.group).args(["-depth", "-type", "d", "-delete"]);
        wait_until(|| remove.capture_outcome().code == Some(0));
    }
}

fn create_client(port: u16, key: &str, job: &str) -> Command {
    static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("openai");
        if !directory.join("openai").exists() {
            Command::new("python3")
                .args(["-m", "pip", "install", "openai==3.77.0", "--target"])
                .arg(&directory)
                .assert_success();
        }
        directory
    });
    let mut python = Command::new("python3");
    python.arg(get_project_root().join("tests/tests/bundles/openai_client.py")).arg(job).env("PYTHONPATH", &*PACKAGES);
    python.env("OPENAI_BASE_URL", format!("http://127.0.0.1:{port}/v1")).env("OPENAI_API_KEY", key.trim());
    python.env("no_proxy", "127.0.0.1").env("NO_PROXY", "127.0.0.1");
    python
}

#[test]
fn under_systemd_a_users_service_has_a_key_and_follows_deployments() {
    let target = Target::from_fixture("software");
    target.write("config/systemd/user/oldiron.service.d/soon.conf", FAST_RESTART_CONFIG);
    let systemd = Systemd::boot(&target, "user");
    let deploy = |release: &str| {
        target.write("my bundle/licenses/release", release);
        target.reseal();
        fs::create_dir_all(target.path("100% mine/releases")).unwrap();
        let directory = target.path(&format!("100% mine/releases/{:016x}-{release}", 1));
        copy_tree(&target.bundle(""), &directory);
        systemd.enter_namespaces(&target.program(directory.join("bin/ironctl"), "install new")).assert_success()
    };
    let ironctl = target.path("100% mine/current/bin/ironctl");
    let run = |words: &str| systemd.enter_namespaces(&target.program(&ironctl, words));
    let release_in_use = || {
        let engine = systemd
            .enter_namespaces(&target.program("readlink", &format!("/proc/{}/exe", systemd.get_property("MainPID"))))
            .assert_success();
        fs::read_to_string(Path::new(engine.stdout.trim()).ancestors().nth(2).unwrap().join("licenses/release"))
            .unwrap()
    };

    deploy("first1");
    run("service status").assert_exit_code(1).assert_output_contains("no service is installed");
    run("service install -m missing.gguf").assert_exit_code(1).assert_output_contains("cannot read the model");
    let (port, model) = (find_free_port(), "it's \"$HOME\" 50% é;.gguf");
    std::os::unix::fs::symlink(&target.model, target.path(model)).unwrap();
    let installed = run(&format!("service install --host 0.0.0.0 --port {port} -m")).arg(model).assert_success();
    let key = target.read("config/oldiron/api-key");
    installed
        .assert_output_contains("The server answers")
        .assert_output_contains(&format!(":{port}/v1"))
        .assert_output_contains("oldiron/api-key")
        .assert_does_not_leak(key.trim());
    assert_eq!(target.path("config/oldiron/api-key").metadata().unwrap().mode() & 0o777, 0o600);
    create_client(port, &key, "chat").assert_success().assert_output_contains("Paris");
    create_client(port, "guess", "chat").assert_exit_code(1).assert_output_contains("401");

    systemd.assert_restarts(&ironctl, || drop(systemd.systemctl("kill -s KILL oldiron").assert_success()));
    systemd.assert_restarts(&ironctl, || drop(deploy("second").assert_output_contains("starting again")));
    assert_eq!(release_in_use(), "second");
    systemd.assert_restarts(&ironctl, || drop(run("install previous").assert_success()));
    assert_eq!(release_in_use(), "first1");

    run(&format!("service install -- --host 0.0.0.0 --port {port} --embeddings -m"))
        .arg(get_test_model("embedding"))
        .assert_success();
    create_client(port, &key, "embeddings").assert_success().assert_output_contains("2 vectors of 256");
    run("service remove").assert_success();
    create_client(port, &key, "embeddings").assert_exit_code(1).assert_output_contains("Connection error");
    assert_eq!(systemd.get_property("LoadState"), "not-found");
}

#[test]
fn under_systemd_the_systems_service_starts_at_boot_and_gives_up_on_a_wedged_gpu() {
    let target = Target::from_fixture("software");
    fs::set_permissions(target.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    target.write("units/oldiron.service.d/soon.conf", FAST_RESTART_CONFIG);
    let (port, ironctl) = (find_free_port(), target.bundle("bin/ironctl"));
    let systemd = Systemd::boot(&target, "system");
    let mut install =
        target.command(&format!("ironctl service install --system -m TINY --port {port} --api-key my-secret"));
    install
        .env("SUDO_USER", "nobody")
        .env("XDG_CACHE_HOME", target.path("own"))
        .env("XDG_STATE_HOME", target.path("own"));
    systemd.enter_namespaces(&install).assert_success().assert_output_contains("The server answers");
    systemd
        .enter_namespaces(&target.program("ps", "-ww -u nobody -o args"))
        .assert_success()
        .assert_output_contains("llama-server")
        .assert_does_not_leak("my-secret");
    assert!(!target.read("units/oldiron.service").contains("my-secret"));
    // Bit 34 is CAP_SYSLOG. systemd can grant it only where this test has it too.
    let get_capabilities = |status: &str, set: &str| {
        u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix(set)).unwrap().trim(), 16).unwrap()
    };
    let expected = get_capabilities(&fs::read_to_string("/proc/self/status").unwrap(), "CapBnd:") & 1 << 34;
    let process = systemd
        .enter_namespaces(&target.program("cat", &format!("/proc/{}/status", systemd.get_property("MainPID"))))
        .assert_success();
    assert_eq!(get_capabilities(&process.stdout, "CapEff:"), expected);

    drop(systemd);
    let systemd = Systemd::boot(&target, "system");
    let status = || systemd.enter_namespaces(&target.command("ironctl service status"));
    wait_until(|| status().capture_outcome().code == Some(0));

    // The server notices a fault at the next request, which `status` makes.
    let log = |line: &str| mock::append_line(&target.path("kernel.log"), line);
    systemd.assert_restarts(&ironctl, || {
        log("amdgpu 0000:04:00.0: ring gfx timeout, but soft recovered");
        status().assert_exit_code(3);
    });
    log("amdgpu 0000:04:00.0: GPU reset(2) failed");
    wait_until(|| status().capture_outcome().stdout.contains("failed too often"));
    assert!(systemd.get_property("NRestarts").parse::<u32>().unwrap() <= 5);
}
