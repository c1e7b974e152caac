//! The model and the parameters that produced a result, so that a resumed batch cannot mix results of two
//! configurations.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use oldiron_formats::results::{GenerationParams, Record};

use super::input_files::{self, compute_fingerprint};
use crate::run::model;
use crate::run::settings::Run;
use crate::run::user_options::MODEL;

/// The name prefixes of the server's settings that are not recorded. They affect only placement and speed, and a user
/// changes them to work around a fault. Some are secrets.
const IGNORED_SETTING_PREFIXES: &str = "alias api- batch cache- check checkpoint connect cont-batching cors cpu- ctx- device draft \
    endpoint fit flash-attn hf-token host kv- lazy load log- lookup main-gpu mcp model moe- n-cpu n-gpu n-parallel \
    no-host numa offline op-offload override-tensor perf poll port prio repack rpc shard sleep slot spec- split-mode \
    sse ssl swa tensor-split threads timeout ubatch ui verbose warmup";
/// The words in the names of settings whose value is a file.
const FILE_SETTING_KEYWORDS: [&str; 3] = ["file", "lora", "control-vector"];

#[derive(Clone, Default)]
pub struct Provenance {
    /// The name of the model's file.
    pub model: String,
    pub params: GenerationParams,
}

/// Returns the name and value to record, or None for an ignored setting.
fn normalize_setting(name: &str, value: &str) -> Option<(String, String)> {
    let name = name.trim_start_matches("LLAMA_ARG_").trim_start_matches('-').to_lowercase().replace('_', "-");
    if IGNORED_SETTING_PREFIXES.split_whitespace().any(|start| name.starts_with(start)) {
        return None;
    }
    let is_file = FILE_SETTING_KEYWORDS.iter().any(|word| name.contains(word)) && Path::new(value).is_file();
    let value = match is_file {
        true => compute_fingerprint(value.as_ref()).ok(),
        false => value.parse::<f64>().ok().map(|number| number.to_string()),
    }
    .unwrap_or_else(|| value.into());
    Some((name, value))
}

impl Provenance {
    pub fn from_run(run: &Run<'_>, max_tokens: u32, raw: bool) -> Result<Self> {
        // A flag for the server may have replaced the batch's own --model.
        let model = Path::new(run.user_options.get(MODEL).context("llama.cpp cannot start: run `ironctl check`")?);
        model::require_model(model)?;
        let model_fingerprint =
            compute_fingerprint(model).with_context(|| format!("cannot read {}", model.display()))?;
        let settings =
            run.user_options.options.iter().filter_map(|(name, value)| normalize_setting(name, value)).collect();
        let files = Some(input_files::list_files(&run.user_options));
        Ok(Self {
            model: model.file_name().unwrap_or_default().display().to_string(),
            params: GenerationParams { model_fingerprint, max_tokens, raw, settings, files },
        })
    }

    /// Describes each parameter in which `record` differs.
    pub fn list_differences(&self, record: &Record) -> Vec<String> {
        let other_model = format!("the model was {}, and is now {}", record.model, self.model);
        let (Some(recorded), current) = (&record.params, &self.params) else {
            return Vec::from_iter((record.model != self.model).then_some(other_model));
        };
        let mut differences = Vec::new();
        // A bundle that listed no files took the fingerprint of the batch's --model, even where -hf replaced that.
        let has_model_fingerprint = recorded.files.is_some() || !recorded.settings.contains_key("hf-repo");
        if has_model_fingerprint && recorded.model_fingerprint != current.model_fingerprint {
            let other_contents = format!("the model {} had other contents", record.model);
            differences.push(if record.model == self.model { other_contents } else { other_model });
        }
        if recorded.max_tokens != current.max_tokens && record.request.max_tokens.is_none() {
            differences
                .push(format!("--max-tokens (-n) was {}, and is now {}", recorded.max_tokens, current.max_tokens));
        }
        if recorded.raw != current.raw {
            differences.push(format!("--raw was {}", if recorded.raw { "given" } else { "not given" }));
        }
        for name in BTreeSet::from_iter(recorded.settings.keys().chain(current.settings.keys())) {
            let [old, new] = [recorded, current].map(|it| it.settings.get(name).map_or("not set", String::as_str));
            differences.extend((old != new).then(|| format!("--{name} was {old}, and is now {new}")));
        }
        if let (Some(recorded_files), Some(current_files)) = (&recorded.files, &current.files) {
            differences.extend(input_files::list_differences(recorded_files, current_files));
        }
        differences
    }
}
