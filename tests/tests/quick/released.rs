//! The files that each release wrote still open. The samples in `tests/released/` are never edited.

use std::fs;
use std::path::PathBuf;

use oldiron_formats::parse_versioned;
use oldiron_formats::report::{self, Report};
use oldiron_formats::service::{self, ServiceRecord};
use serde_json::Value;

use crate::support::*;

/// Each release's directory, and the flags of the batch that wrote its results.
const RELEASES: [(&str, &str); 2] = [("0.1.0", ""), ("748b055", "-n 4 -- --temp 0 --lora-scaled adapter.gguf:0.5")];

fn get_sample_path(release: &str, name: &str) -> PathBuf {
    get_project_root().join("tests/released").join(release).join(name)
}

fn read_sample(release: &str, name: &str) -> String {
    fs::read_to_string(get_sample_path(release, name)).unwrap()
}

#[test]
fn every_release_is_listed() {
    let entries = fs::read_dir(get_project_root().join("tests/released")).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name()));
    names.sort();
    assert_eq!(names, RELEASES.map(|(release, _)| release));
}

#[test]
fn host_files_and_locks_open() {
    for (release, _) in RELEASES {
        let target = Target::empty();
        target.write("project/sources.lock", &read_sample(release, "sources.lock"));
        copy_tree(&get_project_root().join("patches"), &target.path("project/patches"));
        let mut plan = target.program(build_program("oldiron"), "--project project plan --json");
        assert_eq!(
            plan.arg(get_sample_path(release, "host.yaml")).assert_success().json()["run_limit"],
            9,
            "{release}"
        );
    }
}

#[test]
fn batches_resume() {
    for (release, flags) in RELEASES {
        let (target, results) = (Target::create_mock(), read_sample(release, "results.jsonl"));
        target.write("results.jsonl", &results);
        target.write("adapter.gguf", "GGUF");
        target.write("prompts.txt", "one\ntwo");
        let run_batch =
            || target.command(&format!("ironctl batch prompts.txt -m TINY -o results.jsonl {flags}")).assert_success();
        run_batch();
        // Now the file holds records of both that release and this one.
        run_batch();
        assert_eq!(
            [target.list_calls("request one").len(), target.list_calls("request two").len()],
            [0, 1],
            "{release}"
        );
        assert!(target.read("results.jsonl").starts_with(&results), "{release}");
    }
}

#[test]
fn tuning_keeps_its_trials_and_its_applied_settings() {
    const FILE: &str = "state/oldiron/tuning-software.json";
    for (release, _) in RELEASES {
        let target = Target::create_mock_ps4();
        target.write(FILE, &read_sample(release, "tuning.json"));
        let read_tuning = || serde_json::from_str::<Value>(&target.read(FILE)).unwrap();
        let sample = read_tuning();
        let (name, value) = sample["applied"]["env"].as_object().unwrap().iter().next().unwrap();
        target.create_completion().assert_success();
        assert_eq!(target.get_call_variable("llama-completion", name).as_deref(), value.as_str(), "{release}");
        target.command("ironctl tune --reset").assert_success();
        let list_settings = |tuning: &Value| {
            Vec::from_iter(tuning["trials"].as_array().unwrap().iter().map(|trial| trial["settings"].clone()))
        };
        assert_eq!(list_settings(&read_tuning()), list_settings(&sample), "{release}");
    }
}

#[test]
fn reports_open() {
    for (release, _) in RELEASES {
        let report: Report = parse_versioned(read_sample(release, "report.json").as_bytes(), report::VERSION).unwrap();
        assert!(report.check.passed, "{release}");
    }
}

#[test]
fn manifests_open_and_a_later_version_is_refused() {
    let target = Target::create_mock();
    for (release, _) in RELEASES {
        target.write("my bundle/manifest.json", &read_sample(release, "manifest.json"));
        target.command("llama-server --version").assert_success();
    }
    target.write("my bundle/manifest.json", r#"{"version": 1000}"#);
    target.command("llama-server --version").assert_exit_code(1).assert_output_contains("needs a newer oldiron");
}

/// Release 0.1.0 had no service.
#[test]
fn service_records_open() {
    for (release, _) in &RELEASES[1..] {
        let record = read_sample(release, "service.json");
        let installed: ServiceRecord = parse_versioned(record.as_bytes(), service::VERSION).unwrap();
        assert_eq!((installed.hosts, installed.port), (vec!["0.0.0.0".into()], 9931), "{release}");
        assert!(installed.program.ends_with("current/bin/llama-server") && installed.key_file.is_some(), "{release}");
    }
}
