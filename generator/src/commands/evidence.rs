//! `oldiron evidence`: the only writer of the evidence record.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use oldiron_util::names;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::generate;
use crate::evidence::{Level, RECORD_FILE, Record, Run};
use crate::host;
use crate::nix::Nix;
use crate::process::capture_stdout;
use crate::project::Project;

/// Build hosts' checks, and record the results for the support table
#[derive(clap::Args)]
pub struct Evidence {
    /// Names in hosts/. With none, only the list of the hosts that CI checks is updated.
    hosts: Vec<String>,
    /// Write nothing, and fail if the record claims what neither CI nor a recorded run covers
    #[arg(long, conflicts_with = "hosts")]
    check: bool,
}

#[derive(Deserialize)]
struct CheckSet {
    output: String,
    checks: Vec<String>,
}

fn evaluate_flake<T: DeserializeOwned>(project: &Project, nix: &Nix, attribute: &str, function: &str) -> Result<T> {
    let mut command = nix.create_command("nix");
    command.args(["eval", "--json", &format!(".#{attribute}"), "--apply", function]).current_dir(&project.root);
    serde_json::from_str(&capture_stdout(&mut command)?)
        .with_context(|| format!("cannot parse the flake's {attribute}"))
}

fn find_ci_levels(project: &Project, nix: &Nix, hosts: &[String]) -> Result<BTreeMap<String, Level>> {
    let check_names: Vec<String> = evaluate_flake(project, nix, "checks.x86_64-linux", "builtins.attrNames")?;
    Ok(hosts.iter().filter_map(|host| Some((host.clone(), Level::from_checks(host, &check_names)?))).collect())
}

fn run_checks(project: &Project, nix: &Nix, host: &str) -> Result<Run> {
    let package = format!("checks-{host}");
    let commit = capture_stdout(Command::new("git").args(["rev-parse", "--short", "HEAD"]).current_dir(&project.root))?;
    let nix_function = "all: { output = all.outPath; checks = map (check: check.name) all.paths; }";
    let CheckSet { output, checks } = evaluate_flake(project, nix, &package, nix_function)?;
    let mut command = nix.create_command("nix");
    command.args(["build", "--no-link", "--log-format", "raw", &format!(".#{package}")]);
    let status = command.current_dir(&project.root).stdin(Stdio::null()).status().context("cannot run nix")?;
    ensure!(status.success(), "{package} failed ({status}), so {host} has no recorded run");
    Ok(Run { commit, output, checks })
}

fn verify_record(record: &Record, ci_levels: &BTreeMap<String, Level>, hosts: &[String]) -> Result<()> {
    ensure!(
        record.ci == *ci_levels,
        "{RECORD_FILE} says that CI checks {:?}, but the flake checks {ci_levels:?}: run `oldiron evidence`",
        record.ci
    );
    for host in record.runs.keys() {
        ensure!(hosts.contains(host), "{RECORD_FILE} has a run of the unknown host {host}: run `oldiron evidence`");
        ensure!(
            record.get_run_level(host).is_some(),
            "{RECORD_FILE} has a run of {host} with none of its checks: run `oldiron evidence {host}`"
        );
    }
    Ok(())
}

impl Evidence {
    pub fn run(&self, project: &Project) -> Result<()> {
        project.require_checkout("evidence")?;
        let hosts =
            project.list_host_files()?.iter().map(|file| host::derive_name(file)).collect::<Result<Vec<_>>>()?;
        let choices = Vec::from_iter(hosts.iter().map(String::as_str));
        for host in &self.hosts {
            ensure!(hosts.contains(host), names::format_unknown("host", host, &choices));
        }
        let mut record = Record::read(project)?;
        let nix = Nix::detect()?;
        let ci_levels = find_ci_levels(project, &nix, &hosts)?;
        if self.check {
            return verify_record(&record, &ci_levels, &hosts);
        }

        record.ci = ci_levels;
        record.runs.retain(|host, _| hosts.contains(host));
        let result = self.hosts.iter().try_for_each(|host| {
            // A failure voids an earlier pass.
            record.runs.remove(host);
            record.runs.insert(host.clone(), run_checks(project, &nix, host)?);
            Ok(())
        });
        record.write(project)?;
        generate::run(project, false)?;
        result
    }
}
