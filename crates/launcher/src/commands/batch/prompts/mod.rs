//! Reads a batch's prompts: plain lines, JSON, or a table that a spreadsheet saved.
//!
//! An ambiguous file is rejected, because a misparsed one costs hours of GPU time.

mod fields;
mod json;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use oldiron_formats::results::Request;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Each parser stops once it has exceeded this.
const MAX_PROMPTS: usize = 1_000_000;
const TOO_LARGE: &str = "it is over 256 MiB: split it";

/// The magic numbers of common formats that are not plain text.
const BINARY_SIGNATURES: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "an office file or a zip archive"),
    (b"\xd0\xcf\x11\xe0", "an office file"),
    (b"{\\rtf", "rich text"),
    (b"%PDF-", "a PDF"),
    (b"\x1f\x8b", "compressed"),
];

#[derive(Debug, PartialEq)]
pub struct Prompt {
    pub line: usize,
    pub request: Request,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    /// One prompt to a line
    Lines,
    /// JSON lines, or a JSON array
    Json,
    /// CSV or TSV, with a `prompt` column
    Table,
}

pub fn read(path: &Path, format: Option<Format>) -> Result<Vec<Prompt>> {
    let read = || {
        let file = File::open(path)?;
        ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, TOO_LARGE);
        // A pipe has no length in its metadata.
        let mut bytes = Vec::new();
        ensure!(file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_FILE_BYTES, TOO_LARGE);
        parse(&bytes, &path.extension().unwrap_or_default().to_string_lossy().to_lowercase(), format)
    };
    read().with_context(|| format!("cannot read prompts from {}", path.display()))
}

fn parse(bytes: &[u8], extension: &str, format: Option<Format>) -> Result<Vec<Prompt>> {
    let text = decode(bytes)?;
    let prompts = match format.map_or_else(|| detect_format(&text, extension), Ok)? {
        _ if text.trim().is_empty() => Vec::new(),
        Format::Lines => parse_lines(&text),
        Format::Json => json::read(&text)?,
        Format::Table => table::read(&text)?,
    };
    ensure!(!prompts.is_empty(), "it has no prompts");
    ensure!(prompts.len() <= MAX_PROMPTS, "it holds over a million: split it");
    Ok(prompts)
}

/// The file's text, with `\n` for every kind of line end.
fn decode(bytes: &[u8]) -> Result<String> {
    if let Some((_, kind)) = BINARY_SIGNATURES.iter().find(|(start, _)| bytes.starts_with(start)) {
        bail!("it is {kind}: save it as \"CSV UTF-8\" or as plain text");
    }
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Concatenated files keep their byte-order marks.
    let text = text.replace("\n\u{feff}", "\n");
    if let Some(offset) = text.find(|c| c == '\0' || has_errors && c == char::REPLACEMENT_CHARACTER) {
        let line = text[..offset].split('\n').count();
        let problem =
            if text[offset..].starts_with('\0') { "holds a NUL, as UTF-16 does" } else { "is not UTF-8 text" };
        bail!("line {line} {problem}: save the file as UTF-8, which a spreadsheet calls \"CSV UTF-8\"");
    }
    Ok(text)
}

fn detect_format(text: &str, extension: &str) -> Result<Format> {
    const OR_LINES: &str = "or pass `--format lines` if each line is a prompt";
    ensure!(!text.trim_start().starts_with("```"), "it begins with a code fence: remove the ``` lines, {OR_LINES}");
    Ok(match extension {
        "json" | "jsonl" | "ndjson" => Format::Json,
        "csv" | "tsv" | "tab" => Format::Table,
        "yaml" | "yml" | "toml" | "xml" | "html" => bail!("save it as JSON or CSV, {OR_LINES}"),
        _ if json::matches_format(text) => Format::Json,
        _ if table::matches_format(text) => Format::Table,
        _ => Format::Lines,
    })
}

fn parse_lines(text: &str) -> Vec<Prompt> {
    let nonempty_lines =
        (1..).zip(text.lines().map(str::trim)).filter(|(_, text)| !text.is_empty()).take(MAX_PROMPTS + 1);
    nonempty_lines
        .map(|(line, text)| Prompt { line, request: Request { prompt: text.into(), ..Request::default() } })
        .collect()
}
