//! oldiron's Nix settings apply to its own builds, not to the system's configuration.

use std::process::Command;

use crate::support::{TestDirectory, get_project_root, run};

#[test]
fn nix_setup_prints_its_settings_and_does_not_set_substituters_or_max_jobs() {
    let directory = TestDirectory::empty();
    let script = r#"source "$0"; run_as_root() { "${@//\/etc/$PWD}"; }; configure_new_nix 2>&1"#;
    let mut bash = Command::new("bash");
    let stderr =
        run(bash.args(["-c", script]).arg(get_project_root().join("scripts/setup.sh")).current_dir(directory.0.path()))
            .unwrap();
    let written = directory.read("nix/nix.conf");
    assert!(written.contains("sandbox = true") && stderr.contains(&written), "{stderr}");
    assert!(!written.contains("substituters") && !written.contains("max-jobs"), "{written}");
}

#[test]
fn a_build_overrides_only_default_nix_settings() {
    let directory = TestDirectory::empty();
    let find_overrides = |system_config: &str| {
        directory.write("nix.conf", system_config);
        let mut command = directory.create_command(&["nix-config"]);
        command.env("NIX_CONF_DIR", directory.0.path()).env("NIX_USER_CONF_FILES", "").env_remove("NIX_CONFIG");
        let config = run(&mut command).unwrap();
        ["max-jobs = 2\n", "substituters =\n", "sandbox = true\n"].map(|line| config.contains(line))
    };
    assert_eq!(find_overrides("sandbox = relaxed"), [true; 3]);
    assert_eq!(find_overrides("max-jobs = 8\nextra-substituters = file:///cache\nsandbox = true"), [false; 3]);
}
