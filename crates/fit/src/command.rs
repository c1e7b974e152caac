//! `fit`: reports whether one model fits, or suggests models that do.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oldiron_hardware::size::MIB;
use oldiron_util::yaml;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::budget::MemoryBudget;
use crate::estimate::{FitEstimate, format_gibibytes};
use crate::hangs::find_reported_hang;
use crate::model::ModelSource;
use crate::requirements::MemoryRequirements;

const MAX_SUGGESTIONS: usize = 4;
/// A chat soon overflows a smaller context.
const MIN_SUGGESTED_CONTEXT: u64 = 4096;

/// Report whether a model fits on the GPU, or suggest models that do
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Fit {
    /// A GGUF file, or OWNER/REPOSITORY[:QUANTIZATION] on Hugging Face. Only its header is read.
    model: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suggestion {
    name: String,
    about: String,
    weight_mib: f64,
    read_mib: Option<f64>,
    kv_kib: f64,
    state_mib: f64,
    head_count: f64,
    #[serde(default)]
    recurrent: bool,
}

impl Suggestion {
    fn to_requirements(&self) -> MemoryRequirements {
        let mebibyte = MIB as f64;
        MemoryRequirements {
            weight_bytes: self.weight_mib * mebibyte,
            bytes_read_per_token: self.read_mib.unwrap_or(self.weight_mib) * mebibyte,
            kv_bytes_per_token: self.kv_kib * 1024.0,
            recurrent_state_bytes: self.state_mib * mebibyte,
            // A slight overestimate for the suggested models.
            activation_bytes: self.weight_mib.sqrt() * 4096.0,
            head_count: self.head_count,
            max_context_size: 32768,
            has_recurrent_layers: self.recurrent,
            ..MemoryRequirements::default()
        }
    }
}

#[derive(Serialize)]
struct FitReport {
    model: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    about: String,
    #[serde(flatten)]
    estimate: FitEstimate,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    /// The command line that runs it, if it fits and has no warning.
    command: Option<String>,
}

impl FitReport {
    fn new(
        name: &Path,
        about: String,
        requirements: &MemoryRequirements,
        budget: &MemoryBudget,
        program: &str,
    ) -> Self {
        let estimate = FitEstimate::new(requirements, budget);
        let context = estimate.context.min(budget.default_context_size()).to_string();
        let flags = ModelSource::parse(name).to_arguments();
        let arguments = [program].into_iter().chain(flags.iter().map(String::as_str)).chain(["-c", &context]);
        let warning = find_reported_hang(requirements, budget);
        let command = shlex::try_join(arguments).ok().filter(|_| estimate.fits && warning.is_none());
        Self { model: name.display().to_string(), about, estimate, warning, command }
    }

    fn format_text(&self) -> String {
        let about = (!self.about.is_empty()).then(|| format!("{}.", self.about));
        let speed = self.estimate.best_tokens_per_second;
        let speed = speed.map(|speed| format!("The memory's bandwidth allows {speed} tokens a second at best."));
        let format_fallback = || "Use a smaller quantization or model: `fit` with no model lists some.".into();
        let last_line = self.command.clone().or_else(|| self.warning.clone()).unwrap_or_else(format_fallback);
        let lines = about.into_iter().chain(speed).chain([last_line]);
        lines.fold(format!("{} {}\n", self.model, self.estimate), |text, line| format!("{text}  {line}\n"))
    }
}

fn list_suggestions(budget: &MemoryBudget, program: &str) -> Vec<FitReport> {
    let all: Vec<Suggestion> =
        yaml::parse(include_str!("../catalog/suggestions.yaml")).expect("the tests parse suggestions.yaml");
    let create_report =
        |it: Suggestion| FitReport::new(it.name.as_ref(), it.about.clone(), &it.to_requirements(), budget, program);
    let is_usable = |report: &FitReport| report.estimate.context >= MIN_SUGGESTED_CONTEXT && report.warning.is_none();
    all.into_iter().map(create_report).filter(is_usable).take(MAX_SUGGESTIONS).collect()
}

impl Fit {
    /// `program` is the path of llama-cli in the suggested command lines.
    pub fn run(&self, budget: &MemoryBudget, program: &str) -> Result<String> {
        let Some(name) = &self.model else {
            let models = list_suggestions(budget, program);
            if self.json {
                return Ok(format!("{:#}\n", json!({ "gpu_bytes": budget.total_bytes(), "models": models })));
            }
            let summary = if models.is_empty() { "No model on our list fits." } else { "The most capable come first." };
            let title = format!("The GPU has {} for a model. {summary}\n", format_gibibytes(budget.total_bytes()));
            return Ok(models.iter().fold(title, |text, report| text + "\n" + &report.format_text()));
        };
        let requirements = MemoryRequirements::from_header(&ModelSource::parse(name).read_header()?)
            .with_context(|| format!("cannot estimate the memory of {}", name.display()))?;
        let report = FitReport::new(name, String::new(), &requirements, budget, program);
        Ok(if self.json { serde_json::to_string_pretty(&report)? + "\n" } else { report.format_text() })
    }
}
