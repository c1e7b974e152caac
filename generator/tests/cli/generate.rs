use std::process::Command;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::{PS4_HOST_FILE, TestDirectory, run};

fn evaluate_nix_file(checkout: &TestDirectory, file: &str, apply: &str) -> Value {
    let mut nix = Command::new("nix");
    nix.args(["--extra-experimental-features", "nix-command", "eval", "--json", "--apply", apply, "--file"]);
    serde_json::from_str(&run(nix.arg(checkout.path(file))).unwrap()).unwrap()
}

#[test]
fn one_file_adds_a_host_and_a_bad_one_changes_nothing() {
    let checkout = TestDirectory::checkout();
    checkout.write("hosts/mine.yaml", PS4_HOST_FILE);
    checkout.write("hosts/zzz.yaml", "gpu: none");
    assert!(checkout.run_oldiron(&["generate"]).unwrap_err().contains("zzz.yaml:1"));
    assert!(!checkout.path("nix/generated/mine.nix").exists());

    std::fs::remove_file(checkout.path("hosts/zzz.yaml")).unwrap();
    assert!(checkout.run_oldiron(&["generate", "--check"]).unwrap_err().contains("run `oldiron generate`"));
    checkout.run_oldiron(&["generate"]).unwrap();
    checkout.run_oldiron(&["generate", "--check"]).unwrap();
    assert!(
        checkout
            .read("docs/support.md")
            .lines()
            .any(|row| row.starts_with("| `mine` |") && row.ends_with("| evaluated |"))
    );
    let outputs = evaluate_nix_file(
        &checkout,
        "nix/outputs.nix",
        "it: map (name: it.packages ? ${name + \"-mine\"}) [\"bundle\" \"sim\" \"checks\"]",
    );
    assert_eq!(outputs, json!([true, true, true]));

    std::fs::remove_file(checkout.path("hosts/mine.yaml")).unwrap();
    checkout.run_oldiron(&["generate"]).unwrap();
    assert!(!checkout.path("nix/generated/mine.nix").exists());
}

#[test]
fn host_strings_are_escaped_in_nix() {
    let text = prop::collection::vec(
        r#"\$\{x\}|\$\$\{|''|'|"|\\|\n|\r|\t|\{\{host\}\}|\$\(id\)|`|\||[^\x00\x7f-\x9f\x{fffe}\x{ffff}\x{2028}\x{2029}]"#,
        0..12,
    );
    let mut runner = TestRunner::deterministic();
    let mut next = || text.new_tree(&mut runner).unwrap().current().concat();
    let checkout = TestDirectory::checkout();
    for number in 0..40 {
        let (description, value) = (next(), next());
        let host = PS4_HOST_FILE.replace("PS4", &json!(description).to_string())
            + &format!("env:\n  GGML_TEXT: {}\n", json!(value));
        checkout.write(&format!("hosts/text{number}.yaml"), host);
        checkout.write(&format!("expected{number}"), json!([description, value]).to_string());
    }
    checkout.run_oldiron(&["generate"]).unwrap();
    for number in 0..40 {
        let plan = evaluate_nix_file(&checkout, &format!("nix/generated/text{number}.nix"), "plan: plan");
        assert_eq!(
            json!([plan["description"], plan["env"]["GGML_TEXT"]]).to_string(),
            checkout.read(&format!("expected{number}"))
        );
        let planned = checkout.run_oldiron(&["plan", &format!("text{number}"), "--json"]).unwrap();
        assert_eq!(plan, serde_json::from_str::<Value>(&planned).unwrap(), "the template holds the whole plan");
    }
}

#[test]
fn only_a_passing_report_from_hardware_confirms_a_host() {
    let checkout = TestDirectory::checkout();
    let report = "hosts/reports/software.report.json";
    checkout.write(report, checkout.read("tests/released/0.1.0/report.json"));
    assert!(checkout.run_oldiron(&["generate"]).unwrap_err().contains("not a pass on hardware"));
    checkout.edit(report, "software-vulkan", "target");
    checkout.run_oldiron(&["generate"]).unwrap();
    assert!(checkout.read("docs/support.md").contains("| confirmed |\n"));
}

#[test]
fn a_launcher_dependency_that_is_not_embedded_is_an_error() {
    let checkout = TestDirectory::checkout();
    checkout.edit("generator/embedded.txt", "crates/util\n", "");
    assert!(checkout.run_oldiron(&["generate"]).unwrap_err().contains("ironctl depends on crates/util"));
}
