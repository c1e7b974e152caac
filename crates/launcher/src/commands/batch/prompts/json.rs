//! Prompts as JSON: one value after another, or an array. Each is an object, or just the prompt's text.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::fields::{self, Field};
use super::{MAX_PROMPTS, Prompt};

/// Detects JSON in a file with no known extension. A plain prompt may also begin with a bracket.
pub fn matches_format(text: &str) -> bool {
    let is_entry = |value: &RawValue| {
        let object = serde_json::from_str::<BTreeMap<String, &RawValue>>(value.get()).unwrap_or_default();
        object.keys().any(|name| Field::from_name(name).is_some_and(Field::is_model_input))
    };
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    match values.next() {
        _ if matches!(text.trim_start().lines().next().map(str::trim), Some("[" | "{")) => true,
        Some(Ok(first)) => is_entry(first) || first.get().starts_with('[') && values.next().is_none(),
        _ => false,
    }
}

fn parse_fields(entry: &RawValue) -> Result<Vec<(Field, Value)>> {
    let parse_field_name = |name: &str| Field::from_name(name).with_context(|| fields::format_unknown("field", name));
    match serde_json::from_str(entry.get())? {
        prompt @ Value::String(_) => Ok(vec![(Field::Prompt, prompt)]),
        Value::Object(object) => {
            object.into_iter().map(|(name, value)| Ok((parse_field_name(&name)?, value))).collect()
        }
        _ => bail!("write each prompt as {{\"prompt\": \"…\"}}"),
    }
}

pub fn read(text: &str) -> Result<Vec<Prompt>> {
    let mut prompts = Vec::new();
    let (mut line, mut counted_offset) = (1, 0);
    for value in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| {
            let source_line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
            anyhow!("it is not JSON: {error}\n  {} | {source_line:.120}", error.line())
        })?;
        let entries = if value.get().starts_with('[') { serde_json::from_str(value.get())? } else { vec![value] };
        for entry in entries {
            // A raw value is a slice of the text, so its address gives its line.
            let offset = entry.get().as_ptr().addr() - text.as_ptr().addr();
            line += text[counted_offset..offset].matches('\n').count();
            counted_offset = offset;
            let request =
                parse_fields(entry).and_then(fields::build_request).with_context(|| format!("line {line}"))?;
            prompts.push(Prompt { line, request });
            if prompts.len() > MAX_PROMPTS {
                return Ok(prompts);
            }
        }
    }
    Ok(prompts)
}
