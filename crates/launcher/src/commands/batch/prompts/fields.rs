//! The fields of a prompt, which are the same in JSON and in a table.

use anyhow::{Context, Result, bail, ensure};
use oldiron_formats::results::Request;
use oldiron_util::names;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Prompt,
    Id,
    System,
    Messages,
    MaxTokens,
}

const NAMES: [&str; 5] = ["prompt", "id", "system", "messages", "max_tokens"];
const ALIASES: [(&str, Field); 7] = [
    ("prompt", Field::Prompt),
    ("prompts", Field::Prompt),
    ("id", Field::Id),
    ("system", Field::System),
    ("system_prompt", Field::System),
    ("messages", Field::Messages),
    ("max_tokens", Field::MaxTokens),
];
/// Fields that other tools read for each prompt.
const SETTINGS: [&str; 9] = ["temperature", "temp", "top_p", "top_k", "min_p", "seed", "stop", "n_predict", "grammar"];

impl Field {
    /// Whether it holds the model's input.
    pub fn is_model_input(self) -> bool {
        matches!(self, Self::Prompt | Self::Messages)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        ALIASES.iter().find(|(alias, _)| names::are_equivalent(alias, name)).map(|(_, field)| *field)
    }
}

/// Whether `name` is a misspelled field or a sampling setting, which must not be ignored.
pub fn is_near_known_name(name: &str) -> bool {
    NAMES.iter().chain(&SETTINGS).any(|known| names::is_typo_of(known, name))
}

pub fn format_unknown(kind: &str, name: &str) -> String {
    match SETTINGS.iter().any(|setting| names::is_typo_of(setting, name)) {
        true => format!("the {kind} `{name}` is not read: the server's settings go after `--`, such as `-- --temp 0`"),
        false => names::format_unknown(kind, name, &NAMES),
    }
}

/// Spreadsheets and pandas also write `256.0` and `2.56E+02`.
fn parse_token_count(value: &Value) -> Result<u32> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
    let has_thousands =
        text.rsplit_once('.').is_some_and(|(_, digits)| digits.len() == 3 && digits.parse::<u32>().is_ok());
    let is_count = |number: &f64| number.fract() == 0.0 && (1.0..=i32::MAX.into()).contains(number);
    let number = text.parse().ok().filter(is_count).filter(|_| !has_thousands);
    Ok(number.with_context(|| format!("max_tokens is {value}: write a whole number above 0, with no separators"))?
        as u32)
}

fn parse_string(name: &str, value: Value) -> Result<String> {
    let Value::String(text) = value else { bail!("`{name}` is not text: put it in quotes") };
    Ok(text)
}

fn parse_messages(value: Value) -> Result<Vec<Value>> {
    let value = value.as_str().and_then(|cell| serde_json::from_str(cell).ok()).unwrap_or(value);
    match value {
        Value::Array(messages) if messages.iter().all(|message| message["role"].is_string()) => Ok(messages),
        _ => bail!("`messages` is not a list such as [{{\"role\": \"user\", \"content\": \"Hello\"}}]"),
    }
}

pub fn build_request(fields: Vec<(Field, Value)>) -> Result<Request> {
    let mut request = Request::default();
    let mut seen = Vec::new();
    for (field, value) in fields.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
        ensure!(!seen.contains(&field), "`{}` is given twice", NAMES[field as usize]);
        seen.push(field);
        match field {
            Field::Prompt => request.prompt = parse_string("prompt", value)?,
            Field::System => request.system = Some(parse_string("system", value)?),
            Field::Messages => request.messages = parse_messages(value)?,
            Field::MaxTokens => request.max_tokens = Some(parse_token_count(&value)?),
            Field::Id => {
                let is_rounded = value.is_f64() && value.as_f64().is_some_and(|number| number.abs() > 9e15);
                ensure!(!is_rounded, "the id has too many digits for a number: put it in quotes");
                request.id = Some(value);
            }
        }
    }
    match request.messages.last() {
        Some(last) => {
            ensure!(request.prompt.is_empty(), "it has both `prompt` and `messages`: keep one");
            request.prompt = last["content"].as_str().map_or_else(|| last["content"].to_string(), Into::into);
        }
        None => ensure!(!request.prompt.trim().is_empty(), "it has no prompt"),
    }
    Ok(request)
}
