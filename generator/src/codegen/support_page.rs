//! Renders `docs/support.md`: the hosts, their evidence levels, and the chips.

use std::fs;

use anyhow::{Context, Result, ensure};
use oldiron_formats::parse_versioned;
use oldiron_formats::report::{self, Evidence, Report};
use oldiron_hardware::gpu::GPUS;
use serde_json::json;

use super::template::render;
use crate::evidence::Record;
use crate::plan::Plan;
use crate::project::Project;

fn is_confirmed(project: &Project, plan: &Plan) -> Result<bool> {
    let path = project.root.join(format!("hosts/reports/{}.report.json", plan.run.host));
    let validate = || -> Result<bool> {
        let report: Report = parse_versioned(&fs::read(&path)?, report::VERSION)?;
        ensure!(report.check.passed && report.check.evidence == Evidence::Target, "it is not a pass on hardware");
        ensure!(
            (&report.plan.gpu.chip, report.check.compiler) == (&plan.run.gpu.chip, plan.run.compiler),
            "it is for another chip or compiler"
        );
        Ok(true)
    };
    if path.exists() {
        validate().with_context(|| format!("{path} does not confirm {}", plan.run.host))
    } else {
        Ok(false)
    }
}

pub fn render_page(project: &Project, plans: &[Plan]) -> Result<String> {
    let record = Record::read(project)?;
    let mut hosts = Vec::new();
    for plan in plans {
        let host = &plan.run.host;
        let evidence = match record.get_level(host) {
            _ if is_confirmed(project, plan)? => json!("confirmed"),
            Some(level) => json!(level),
            None => json!("evaluated"),
        };
        let run = record.runs.get(host).map(|run| json!({ "commit": run.commit, "level": record.get_run_level(host) }));
        hosts.push(json!({ "plan": plan, "evidence": evidence, "ci": record.ci.get(host), "run": run }));
    }
    let confirmed_count = hosts.iter().filter(|host| host["evidence"] == "confirmed").count();
    let chips = GPUS
        .iter()
        .map(|gpu| json!({ "name": gpu.name, "gfx": gpu.gfx, "title": gpu.title, "aliases": gpu.aliases.join(", ") }));
    render(
        project,
        "support.md",
        &json!({ "hosts": hosts, "confirmed": confirmed_count, "chips": Vec::from_iter(chips) }),
    )
}
