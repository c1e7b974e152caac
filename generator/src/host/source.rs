//! A host file's text: its limits, and errors that point at a line.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;

use anyhow::{Context, Error, Result, anyhow, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use oldiron_util::names;
use oldiron_util::yaml::{self, ErrorKind};
use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 1_000_000;
const MAX_BRACKETS: usize = 1000;
const MAX_ALIASES: usize = 32;

/// Text copied from a web page has no-break spaces around its keys, where YAML requires ASCII spaces.
fn replace_no_break_spaces(line: &str) -> String {
    let is_around_key = |c: char| c.is_ascii_alphanumeric() || " \u{a0}-_".contains(c);
    let value = line.trim_start_matches(is_around_key).strip_prefix(':').unwrap_or(line);
    let (key, value) = line.split_at(line.len() - value.trim_start_matches([' ', '\u{a0}']).len());
    key.replace('\u{a0}', " ") + value
}

/// Keeps the text so that an error can quote a line.
pub struct HostSource {
    path: Utf8PathBuf,
    text: String,
}

impl HostSource {
    pub fn read(path: &Utf8Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read {path}"))?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "{path} is over 1 MB, too large for a host file");
        let (text, _, has_invalid_bytes) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!has_invalid_bytes, "{path} is not UTF-8 text: save it as UTF-8");

        // Counted before parsing, whose time and memory grow with nesting and with each alias.
        let brackets = text.matches(['[', '{']).count();
        ensure!(brackets <= MAX_BRACKETS, "{path} has over {MAX_BRACKETS} opening brackets");
        let is_anchor_char = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let aliases = text.split('*').skip(1).filter(|rest| rest.starts_with(is_anchor_char)).count();
        ensure!(aliases <= MAX_ALIASES || !text.contains('&'), "{path} has over {MAX_ALIASES} YAML aliases");
        Ok(Self { path: path.into(), text: text.split_inclusive('\n').map(replace_no_break_spaces).collect() })
    }

    fn create_error_at_line(&self, line: Option<usize>, message: impl Display) -> Error {
        let line = line.unwrap_or(1);
        let excerpt: String = self.text.lines().nth(line - 1).unwrap_or("").chars().take(120).collect();
        anyhow!("{}:{line}: {message:#}\n  {line} | {excerpt}", self.path)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        yaml::parse(&self.text).map_err(|error| self.describe_parse_error(error))
    }

    /// An error that quotes the line of `key_path`.
    pub fn create_error(&self, key_path: &[&str], message: impl Display) -> Error {
        self.create_error_at_line(yaml::find_key_line(&self.text, key_path), message)
    }

    /// Like `create_error`, but does not quote the line.
    pub fn create_redacted_error(&self, key_path: &[&str], message: impl Display) -> Error {
        anyhow!("{}:{}: {message}", self.path, yaml::find_key_line(&self.text, key_path).unwrap_or(1))
    }

    /// The lines from the 1-based `first_line` on, with their numbers.
    fn enumerate_lines_from(&self, first_line: Option<usize>) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines()).skip(first_line.unwrap_or(1).saturating_sub(1))
    }

    /// YAML reads `cpu:btver2` as one scalar, and may report the error on an adjacent line.
    fn find_key_without_space(&self, error_line: Option<usize>) -> Option<usize> {
        let lacks_space = |line: &str| {
            line.trim().split_once(':').is_some_and(|(key, value)| {
                key.chars().all(|c| c.is_ascii_alphabetic() || c == '-') && value.starts_with(char::is_alphanumeric)
            })
        };
        let mut lines = (1..).zip(self.text.lines()).skip(error_line?.saturating_sub(2)).take(3);
        lines.find(|(_, line)| lacks_space(line)).map(|(number, _)| number)
    }

    /// Replaces the YAML library's message for common typing errors.
    fn describe_parse_error(&self, error: yaml::Error) -> Error {
        let message = match &error.kind {
            ErrorKind::UnknownKey { .. } | ErrorKind::DuplicateKey(_) => {
                return self.create_error_at_line(error.line, &error.kind);
            }
            ErrorKind::DuplicateAlias(key) => {
                let is_key = names::create_key_matcher(key);
                let sets_key = |line: &str| line.split_once(':').is_some_and(|(name, _)| is_key(name));
                let second = self.enumerate_lines_from(error.line).filter(|(_, line)| sets_key(line)).nth(1);
                return self.create_error_at_line(second.map(|(number, _)| number).or(error.line), &error.kind);
            }
            ErrorKind::Other(message) => message,
        };
        // The parser may blame the scalar on the line before the tab.
        if let Some((number, _)) =
            self.enumerate_lines_from(error.line).take(2).find(|(_, line)| line.starts_with('\t'))
        {
            return self.create_error_at_line(Some(number), "YAML is indented with spaces, not tabs");
        }
        if let Some(number) = self.find_key_without_space(error.line) {
            return self.create_error_at_line(Some(number), "YAML needs a space after a key's colon");
        }
        if message.contains("mapping values are not allowed") {
            return self.create_error_at_line(
                error.line,
                "quote text that contains `: `, and align each key with its siblings",
            );
        }
        if message == "expected mapping start" {
            return self.create_error_at_line(error.line, "expected keys such as `gpu`, `cpu` and `userland`");
        }
        self.create_error_at_line(error.line, message)
    }
}
