//! A greedy search: tries each change in turn, and keeps it if it is correct and faster.

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow};
use oldiron_formats::tuning::{Outcome, Settings, Trial, Tuning};
use oldiron_hardware::failure::{Cause, Failure, FailureClass};

use super::changes;
use super::journal::Journal;
use crate::commands::bench::{self, Workload};
use crate::run::settings::Run;
use crate::run::{kernel_log, model, run_limit};
use crate::state::bundle::Bundle;

/// A smaller gain may be noise.
const MIN_SPEEDUP: f64 = 1.03;

fn may_be_caused_by_settings(cause: Cause) -> bool {
    cause == Cause::Crash
        || matches!(cause.class(), FailureClass::Output | FailureClass::Compiler | FailureClass::Memory)
}

fn is_hang(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Unfinished | Outcome::Hung(_))
}

fn format_outcome(outcome: Option<&Outcome>) -> String {
    match outcome {
        None => "not tried".into(),
        Some(Outcome::Unfinished) => "never finished, so it is not tried again".into(),
        Some(Outcome::Hung(cause)) => format!("hung ({cause})"),
        Some(Outcome::Rejected(cause)) => format!("rejected ({cause})"),
        Some(Outcome::Correct(speed)) => format!("right, {:.2} and {:.2} tokens/s", speed.prompt, speed.generation),
    }
}

/// Settings that give correct results.
struct TimedSettings {
    settings: Settings,
    seconds: f64,
}

pub struct Search<'a> {
    bundle: &'a Bundle,
    pub journal: Journal,
    workload: Workload,
    /// Names the model and the workload in the trials.
    label: String,
    model: &'a Path,
    /// Why no more can be tried in this boot.
    pub stop_reason: Option<&'static str>,
}

impl<'a> Search<'a> {
    pub fn new(bundle: &'a Bundle, tuning: Tuning, model: &'a Path, workload: Workload) -> Result<Self> {
        model::require_model(model)?;
        let (name, size) = (model.file_name().unwrap_or_default().display(), fs::metadata(model)?.len());
        let label = format!("{name} {size} pp{} tg{}", workload.prompt, workload.generate);
        Ok(Self { bundle, journal: Journal::open(bundle.plan(), tuning)?, workload, label, model, stop_reason: None })
    }

    fn find_earlier_outcome(&self, settings: &Settings) -> Option<Outcome> {
        let is_relevant = |it: &Trial| {
            let is_same = it.settings == *settings && it.bundle == self.bundle.manifest.id;
            is_same && (it.workload == self.label || is_hang(&it.outcome))
        };
        self.journal.get_tuning().trials.into_iter().rfind(is_relevant).map(|trial| trial.outcome)
    }

    fn run_trial(&mut self, settings: &Settings) -> Result<Option<Outcome>> {
        if run_limit::check_reached(self.bundle).is_some() {
            self.stop_reason.get_or_insert("this boot's run limit is reached");
        }
        if self.stop_reason.is_some() {
            return Ok(None);
        }
        let run = Run::for_model(self.bundle, settings, Some(self.model), &[])?;
        let (bundle, workload) = (self.bundle.manifest.id.clone(), self.label.clone());
        let trial = Trial { bundle, workload, settings: settings.clone(), outcome: Outcome::Unfinished };
        self.journal.begin(trial.clone())?;

        let outcome = match bench::measure(&run, self.model, self.workload).map_err(|it| it.downcast::<Failure>()) {
            Ok(measurement) => Ok(Outcome::Correct(measurement.on_gpu.speed)),
            Err(Ok(failure)) if failure.cause.class() == FailureClass::Gpu => {
                self.bundle.boot.invalidate_self_tests();
                self.stop_reason = Some("the GPU hung");
                Ok(Outcome::Hung(failure.cause))
            }
            Err(Ok(failure)) if failure.cause == Cause::CompilerHang => Ok(Outcome::Hung(failure.cause)),
            Err(Ok(failure)) if may_be_caused_by_settings(failure.cause) => Ok(Outcome::Rejected(failure.cause)),
            // A failure of the machine or of the model must not be recorded against the settings.
            Err(Ok(failure)) => Err(anyhow!("cannot tune {failure}")),
            Err(Err(error)) => Err(error),
        };
        self.journal.end(outcome.as_ref().ok().map(|outcome| Trial { outcome: outcome.clone(), ..trial }))?;
        outcome.map(Some)
    }

    /// Tries the settings, unless their outcome is known.
    fn time_settings(&mut self, settings: Settings, known: Option<Outcome>) -> Result<Option<TimedSettings>> {
        let outcome = if known.is_some() { known } else { self.run_trial(&settings)? };
        println!("{settings}: {}", format_outcome(outcome.as_ref()));
        let Some(Outcome::Correct(speed)) = outcome else { return Ok(None) };
        let generation_seconds =
            if speed.generation > 0.0 { f64::from(self.workload.generate) / speed.generation } else { 0.0 };
        Ok(Some(TimedSettings {
            settings,
            seconds: f64::from(self.workload.prompt) / speed.prompt + generation_seconds,
        }))
    }

    pub fn find_best(&mut self, risky: bool) -> Result<Option<Settings>> {
        // An earlier wedge would be attributed to the first trial.
        if kernel_log::find_wedge(&kernel_log::scan_boot_log().unwrap_or_default()).is_some() {
            self.stop_reason = Some("the GPU is wedged");
        }
        let host_settings = Settings::from_plan(self.bundle.plan());
        let changes =
            changes::list_changes(&Run::for_model(self.bundle, &host_settings, None, &[])?, self.workload, risky);
        // Every untuned run uses the host's settings, so they are always retried. After a hang they go last, so that a
        // second hang cannot block the other trials.
        let host_outcome = self.find_earlier_outcome(&host_settings);
        let tries_host_last = host_outcome.as_ref().is_some_and(is_hang);
        let host_outcome = host_outcome.filter(|outcome| matches!(outcome, Outcome::Correct(_)));
        let mut best = if tries_host_last { None } else { self.time_settings(host_settings.clone(), host_outcome)? };
        for change in changes {
            let settings = change.apply_to(best.as_ref().map_or(&host_settings, |best| &best.settings).clone());
            let known = self.find_earlier_outcome(&settings);
            let is_better =
                |it: &TimedSettings| best.as_ref().is_none_or(|best| it.seconds * MIN_SPEEDUP < best.seconds);
            best = self.time_settings(settings, known)?.filter(is_better).or(best);
        }
        if tries_host_last {
            let is_as_good =
                |it: &TimedSettings| best.as_ref().is_none_or(|best| it.seconds <= best.seconds * MIN_SPEEDUP);
            best = self.time_settings(host_settings, None)?.filter(is_as_good).or(best);
        }
        Ok(best.map(|best| best.settings))
    }
}
