//! `oldiron evidence`, with mocks of nix and git.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{TestDirectory, run};

const RECORD: &str = "hosts/reports/evidence.json";
const MOCK_NIX: &str = r#"#!/bin/sh
case "$*" in
  show-config*) echo '{}' ;;
  build*) test ! -e build-fails ;;
  *'#checks.'*) cat ci-checks.json ;;
  *) cat host-checks.json ;;
esac
"#;

fn create_checkout() -> TestDirectory {
    let checkout = TestDirectory::checkout();
    for (name, script) in [("mocks/nix", MOCK_NIX), ("mocks/git", "#!/bin/sh\necho 0123abc\n")] {
        checkout.write(name, script);
        fs::set_permissions(checkout.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let ci_checks = ["lint", "liverpool-aco-linkage", "liverpool-aco-emulated-check-aco", "software-linkage"];
    checkout.write("ci-checks.json", json!(ci_checks).to_string());
    fs::remove_file(checkout.path(RECORD)).unwrap();
    run_evidence(&checkout, &[]).unwrap();
    checkout
}

fn run_evidence(checkout: &TestDirectory, arguments: &[&str]) -> Result<String, String> {
    let path = format!("{}:{}", checkout.path("mocks").display(), env::var("PATH").unwrap());
    run(checkout.create_command(&["evidence"]).args(arguments).env("PATH", path))
}

fn set_host_checks(checkout: &TestDirectory, checks: &[&str]) {
    checkout.write("host-checks.json", json!({ "output": "/store/checks", "checks": checks }).to_string());
}

fn get_level(checkout: &TestDirectory, host: &str) -> String {
    let page = checkout.read("docs/support.md");
    let row = page.lines().find(|row| row.starts_with(&format!("| `{host}` |"))).unwrap();
    row.trim_end_matches(" |").rsplit(' ').next().unwrap().into()
}

#[test]
fn a_level_follows_from_the_checks_that_ran() {
    let checkout = create_checkout();
    let levels = ["liverpool-aco", "software", "liverpool", "tahiti"].map(|host| get_level(&checkout, host));
    assert_eq!(levels, ["emulated", "built", "evaluated", "evaluated"]);

    for (check, level) in [("tahiti-simulated-enumeration", "simulated"), ("tahiti-emulated-check-aco", "emulated")] {
        set_host_checks(&checkout, &["tahiti-linkage", check]);
        run_evidence(&checkout, &["tahiti"]).unwrap();
        assert_eq!(get_level(&checkout, "tahiti"), level);
    }
    run_evidence(&checkout, &["--check"]).unwrap();
    assert!(checkout.read("docs/support.md").contains("0123abc"));

    checkout.write("build-fails", "");
    run_evidence(&checkout, &["tahiti"]).unwrap_err();
    assert_eq!(get_level(&checkout, "tahiti"), "evaluated");
}

#[test]
fn the_check_rejects_a_claim_that_no_run_covers() {
    let checkout = create_checkout();
    let valid_record: Value = serde_json::from_str(&checkout.read(RECORD)).unwrap();
    let create_run = |check: &str| json!({ "commit": "0123abc", "output": "/store/checks", "checks": [check] });
    let edits = [
        ("ci", "rx580", json!("emulated")),
        ("ci", "software", json!("emulated")),
        ("runs", "rx580", json!("emulated")),
        ("runs", "rx580", create_run("tahiti-emulated-check-aco")),
        ("runs", "removed", create_run("removed-linkage")),
    ];
    for (section, host, claim) in edits {
        let mut record = valid_record.clone();
        record[section][host] = claim;
        checkout.write(RECORD, record.to_string());
        assert!(run_evidence(&checkout, &["--check"]).unwrap_err().contains(RECORD), "{record}");
        assert_eq!(checkout.read(RECORD), record.to_string());
    }
}

#[test]
fn a_list_of_host_names_is_not_evidence() {
    let checkout = TestDirectory::checkout();
    checkout.write(RECORD, json!({ "built": [], "simulated": [], "emulated": ["rx580"] }).to_string());
    assert!(checkout.run_oldiron(&["generate"]).unwrap_err().contains("oldiron evidence"));
}
