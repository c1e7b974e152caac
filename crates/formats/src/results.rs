//! A batch's results, one JSON line for each prompt.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An earlier bundle reads these after a rollback, so a record only gains fields.
pub const VERSION: u32 = 1;

/// One entry of a prompt file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    /// For a conversation, the text of its last message.
    pub prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Completion {
    pub text: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    /// `stop`, or `length` if the text was truncated.
    #[serde(rename = "finish")]
    pub finish_reason: String,
}

/// A file that affects the completions, other than the model's first shard.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct InputFile {
    /// The server's flag that names it, without dashes or `-scaled`. `model` for a later part of a split model.
    pub option: String,
    pub name: String,
    /// None if the file cannot be read.
    pub fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<f32>,
}

/// The parameters that affect every completion of a batch.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GenerationParams {
    /// Distinguishes two models that have the same file name.
    pub model_fingerprint: String,
    pub max_tokens: u32,
    pub raw: bool,
    /// The server's settings that affect its output.
    pub settings: BTreeMap<String, String>,
    /// None in a record from a bundle that did not list them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<InputFile>>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub line: usize,
    pub model: String,
    #[serde(flatten)]
    pub request: Request,
    #[serde(flatten)]
    pub completion: Completion,
    /// Release 0.1.0 did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "made_with")]
    pub params: Option<GenerationParams>,
}
