//! A write-ahead log of trials, so that one that hangs the machine is known after the reboot.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::Result;
use oldiron_formats::plan::RunPlan;
use oldiron_formats::tuning::{Trial, Tuning};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::state::tuning;

#[derive(Clone)]
pub struct Journal {
    plan: RunPlan,
    /// Excludes the running trial. The lock is held while the file is written.
    committed: Arc<Mutex<Tuning>>,
}

/// For example, `nohup` ignores SIGHUP.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

impl Journal {
    /// Installs a signal handler that discards the running trial, because an interrupt is no evidence against its
    /// settings.
    pub fn open(plan: &RunPlan, tuning: Tuning) -> Result<Self> {
        let journal = Self { plan: plan.clone(), committed: Arc::new(Mutex::new(tuning)) };
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|it| !is_ignored(*it)))?;
        let signal_journal = journal.clone();
        thread::spawn(move || -> Result<()> {
            for signal in &mut signals {
                let committed = signal_journal.lock();
                if let Err(error) = tuning::save(&signal_journal.plan, &committed) {
                    eprintln!("oldiron: {error:#}");
                }
                emulate_default_handler(signal)?;
            }
            Ok(())
        });
        Ok(journal)
    }

    fn lock(&self) -> MutexGuard<'_, Tuning> {
        self.committed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get_tuning(&self) -> Tuning {
        self.lock().clone()
    }

    pub fn begin(&self, unfinished: Trial) -> Result<()> {
        let committed = self.lock();
        let mut with_unfinished = committed.clone();
        with_unfinished.trials.push(unfinished);
        tuning::save(&self.plan, &with_unfinished)
    }

    /// If `result` is None, the trial is discarded.
    pub fn end(&self, result: Option<Trial>) -> Result<()> {
        let mut committed = self.lock();
        committed.trials.extend(result);
        tuning::save(&self.plan, &committed)
    }
}
