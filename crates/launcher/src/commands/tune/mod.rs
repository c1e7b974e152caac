//! `ironctl tune`: finds the fastest settings that give correct results.

mod changes;
mod journal;
mod search;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use oldiron_formats::tuning::{Best, Settings};
use oldiron_protocol::exit_code;

use self::search::Search;
use crate::commands::bench::Workload;
use crate::state::bundle::Bundle;
use crate::state::tuning;

/// Find the fastest settings that give correct results
#[derive(Debug, clap::Args)]
pub struct Tune {
    /// The model to tune with
    #[arg(long, short, required_unless_present_any = ["apply", "reset"])]
    model: Option<PathBuf>,
    #[command(flatten)]
    workload: Workload,
    /// Also try the choices that owners report to hang a PS4
    #[arg(long, requires = "model")]
    risky: bool,
    /// Use the best settings from now on; without --model, those of the last tuning
    #[arg(long)]
    apply: bool,
    /// Go back to the host's settings
    #[arg(long, conflicts_with_all = ["apply", "model"])]
    reset: bool,
}

impl Tune {
    pub fn run(&self, bundle: &Bundle) -> Result<ExitCode> {
        let plan = bundle.plan();
        let mut tuning = tuning::load(plan);
        if self.reset {
            tuning.applied = None;
            tuning::save(plan, &tuning)?;
            println!("back to the host's settings: {}", Settings::from_plan(plan));
            return Ok(ExitCode::SUCCESS);
        }
        let mut stop_reason = None;
        if let Some(model) = &self.model {
            let mut search = Search::new(bundle, tuning, model, self.workload)?;
            let best = search.find_best(self.risky)?;
            (tuning, stop_reason) = (search.journal.get_tuning(), search.stop_reason);
            tuning.best = best.map(|settings| Best { bundle: bundle.manifest.id.clone(), settings });
        }
        if let Some(reason) = stop_reason {
            println!("stopped: {reason}. Reboot, and run this again to go on.");
        }
        let best = tuning.best.clone().filter(|best| best.bundle == bundle.manifest.id).map(|best| best.settings);
        if self.apply && best.is_some() {
            tuning.applied.clone_from(&best);
        }
        tuning::save(plan, &tuning)?;
        let best =
            best.context("no settings are known to give correct results: tune with --model, or run `ironctl check`")?;
        println!(
            "best: {best}{}",
            if self.apply { ", in use from now on" } else { "; `ironctl tune --apply` keeps it" }
        );
        Ok(if stop_reason.is_some() { ExitCode::from(exit_code::REBOOT_REQUIRED) } else { ExitCode::SUCCESS })
    }
}
