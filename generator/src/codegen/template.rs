//! Renders a Handlebars template, with the escaping of its output language.

use std::fs;

use anyhow::{Context, Result};
use handlebars::{Handlebars, Helper, HelperResult, Output, RenderContext, RenderErrorReason};
use serde::Serialize;
use serde_json::Value;

use crate::project::Project;

fn escape_nix(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
    escaped.replace('\n', r"\n").replace('\r', r"\r").replace('\t', r"\t")
}

fn escape_table_cell(text: &str) -> String {
    let mut cell = String::new();
    for c in text.split_whitespace().collect::<Vec<_>>().join(" ").chars() {
        cell.extend("\\|<>[]`*&".contains(c).then_some('\\').into_iter().chain([c]));
    }
    cell
}

fn to_nix(value: &Value, depth: usize) -> String {
    let format_block = |open: char, close: char, lines: Vec<String>| {
        let indent = "  ".repeat(depth);
        match lines.is_empty() {
            true => format!("{open} {close}"),
            false => format!("{open}\n{indent}  {}\n{indent}{close}", lines.join(&format!("\n{indent}  "))),
        }
    };
    match value {
        Value::String(text) => format!("\"{}\"", escape_nix(text)),
        Value::Array(items) => format_block('[', ']', items.iter().map(|item| to_nix(item, depth + 1)).collect()),
        Value::Object(fields) => {
            let format_field =
                |(name, value): (&String, &Value)| format!("\"{}\" = {};", escape_nix(name), to_nix(value, depth + 1));
            format_block('{', '}', fields.iter().map(format_field).collect())
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

fn write_nix_value(
    helper: &Helper<'_>,
    _: &Handlebars<'_>,
    _: &handlebars::Context,
    _: &mut RenderContext<'_, '_>,
    out: &mut dyn Output,
) -> HelperResult {
    let value = helper.param(0).filter(|param| !param.is_value_missing());
    Ok(out.write(&to_nix(value.ok_or(RenderErrorReason::ParamNotFoundForIndex("nix", 0))?.value(), 1))?)
}

pub fn render(project: &Project, template: &str, data: &impl Serialize) -> Result<String> {
    let mut handlebars = Handlebars::new();
    handlebars.set_strict_mode(true);
    handlebars.register_escape_fn(match template.rsplit('.').next() {
        Some("nix") => escape_nix,
        Some("md") => escape_table_cell,
        _ => handlebars::no_escape,
    });
    handlebars.register_helper("nix", Box::new(write_nix_value));
    let path = project.root.join(format!("templates/{template}.hbs"));
    let render_file = || -> Result<String> { Ok(handlebars.render_template(&fs::read_to_string(&path)?, data)?) };
    render_file().with_context(|| format!("cannot render {path}"))
}
