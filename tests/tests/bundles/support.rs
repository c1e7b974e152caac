use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub use oldiron_tests::*;

/// An entry of `checks/fixtures.nix`.
pub fn get_fixture(name: &str) -> PathBuf {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut nix = Command::new("nix-build");
        nix.arg(get_project_root().join("nix/outputs.nix")).args(["--no-out-link", "-A", "packages.test-fixtures"]);
        nix.assert_success().stdout.trim().into()
    });
    DIRECTORY.join(name).canonicalize().unwrap()
}

pub fn on_simulated_gpu(inner: &Command) -> Command {
    wrap_command(&[get_fixture("sim/bin/simulate")], inner)
}

pub trait FixtureTarget {
    fn from_fixture(bundle: &str) -> Target {
        let target = Target::with_copy_of(&get_fixture(bundle), get_fixture("model/model.gguf"));
        if bundle == "software" {
            // It ships no compiled shaders, and compiling is most of what its self-test costs.
            let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("software-shaders");
            for directory in [&shared, &target.path("cache/oldiron")] {
                fs::create_dir_all(directory).unwrap();
            }
            symlink(shared, target.path("cache/oldiron/shaders")).unwrap();
        }
        target
    }
}

impl FixtureTarget for Target {}

/// A server on loopback that takes `user_key`, with `more` in its configuration.
pub fn start_sshd(target: &Target, extra_config: &str) -> (BackgroundProcess, u16) {
    for key in ["host_key", "user_key"].into_iter().filter(|key| !target.path(key).exists()) {
        target.program("ssh-keygen", &format!("-q -t ed25519 -f {key} -N")).arg("").assert_success();
    }
    let (port, home) = (find_free_port(), target.path("").display().to_string());
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {home}host_key\nAuthorizedKeysFile {home}user_key.pub\nPidFile none\n\
        StrictModes no\nUsePAM yes\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nSetEnv XDG_CACHE_HOME={home}cache XDG_STATE_HOME={home}state\n{extra_config}"
    );
    let file = format!("sshd-{port}");
    target.write(&file, &config);
    let server = spawn_background(Command::new("/usr/sbin/sshd").args(["-D", "-f"]).arg(target.path(&file)));
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    (server, port)
}
