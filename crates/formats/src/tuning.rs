//! `tuning-HOST.json`: the trials of `ironctl tune`, and the settings that it selected.

use std::fmt;

use oldiron_hardware::compiler::Compiler;
use oldiron_hardware::failure::Cause;
use oldiron_hardware::variables::Env;
use serde::{Deserialize, Serialize};

use crate::plan::RunPlan;

/// An earlier bundle reads this file after a rollback, so it only gains fields.
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub compiler: Compiler,
    /// Defaults, which the user's variables and flags override.
    pub env: Env,
}

impl Settings {
    pub fn from_plan(plan: &RunPlan) -> Self {
        Self { compiler: plan.compiler, env: Env::new() }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.compiler)?;
        self.env.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

/// Tokens per second.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Speed {
    pub prompt: f64,
    /// Zero for an embedding model.
    pub generation: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Written before the trial, and still there if the machine hung.
    Unfinished,
    Hung(Cause),
    #[serde(rename = "wrong")]
    Rejected(Cause),
    #[serde(rename = "right")]
    Correct(Speed),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub bundle: String,
    /// The model and the token counts.
    pub workload: String,
    pub settings: Settings,
    pub outcome: Outcome,
}

/// The result of the last search. It is stored as a pair.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(String, Settings)", into = "(String, Settings)")]
pub struct Best {
    pub bundle: String,
    pub settings: Settings,
}

impl From<(String, Settings)> for Best {
    fn from((bundle, settings): (String, Settings)) -> Self {
        Self { bundle, settings }
    }
}

impl From<Best> for (String, Settings) {
    fn from(best: Best) -> Self {
        (best.bundle, best.settings)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuning {
    version: u32,
    pub applied: Option<Settings>,
    pub best: Option<Best>,
    pub trials: Vec<Trial>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { version: VERSION, applied: None, best: None, trials: Vec::new() }
    }
}

impl Tuning {
    /// The applied settings, or the host's. The guard tests them again with each new bundle.
    pub fn into_active_settings(self, plan: &RunPlan) -> Settings {
        let applied = self.applied.filter(|settings| plan.compilers.contains(&settings.compiler));
        applied.unwrap_or_else(|| Settings::from_plan(plan))
    }
}
