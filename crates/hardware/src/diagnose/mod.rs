//! `diagnose`: finds failure causes in a log, in constant memory.

mod device_filter;
mod normalize;
mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr;
use serde::Serialize;

use self::device_filter::DeviceFilter;
use self::normalize::normalize_line;
use self::rules::{PatternRole, RULES};
use crate::failure::{Cause, Failure};

/// A longer line is read in overlapping chunks.
const CHUNK_BYTES: usize = 1 << 16;
const OVERLAP_BYTES: usize = 1 << 10;
const EXCERPT_LENGTH: usize = 400;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub cause: Cause,
    /// The 1-based number of the first matching line.
    pub line: u64,
    pub text: String,
    pub count: u64,
    #[serde(rename = "fix")]
    pub remediation: String,
    /// Whether a working machine may also log every matching line. Such a finding must not stop a run.
    #[serde(skip)]
    pub may_be_harmless: bool,
}

impl Finding {
    /// Merges two findings of one cause, keeping the line and text of the earlier.
    fn merge(self, other: Self) -> Self {
        let (count, may_be_harmless) = (self.count + other.count, self.may_be_harmless && other.may_be_harmless);
        Self { count, may_be_harmless, ..if self.line <= other.line { self } else { other } }
    }
}

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        Self::new(finding.cause, finding.text).with_remediation(finding.remediation)
    }
}

/// The state after the lines scanned so far.
#[derive(Default)]
struct Scanner {
    /// Keyed by rule index.
    findings: BTreeMap<usize, Finding>,
    /// The indices of the rules whose `confirmed-by` has matched.
    confirmed_rules: BTreeSet<usize>,
    has_working_gpu: bool,
}

impl Scanner {
    fn scan_line(&mut self, number: u64, bytes: &[u8]) {
        // The leading space lets a pattern match a word boundary at the start of the line.
        let text = format!(" {}", String::from_utf8_lossy(bytes).replace(['\t', '\r'], " "));
        let mut first_rule = None;
        for (role, position) in RULES.find_patterns(&text.to_ascii_lowercase()) {
            match role {
                PatternRole::Matches(rule) => first_rule = first_rule.or(Some((rule, position))),
                PatternRole::Clears(rule) => drop(self.findings.remove(&rule)),
                PatternRole::Confirms(rule) => drop(self.confirmed_rules.insert(rule)),
                PatternRole::WorkingGpu => self.has_working_gpu = true,
            }
        }
        if let Some((rule, position)) = first_rule {
            let first = || {
                let (cause, text) = (RULES.all[rule].cause, extract_excerpt(&text, position));
                let may_be_harmless = !RULES.all[rule].cleared_by.is_empty();
                Finding {
                    cause,
                    line: number,
                    remediation: build_remediation(cause, &text),
                    text,
                    count: 0,
                    may_be_harmless,
                }
            };
            self.findings.entry(rule).or_insert_with(first).count += 1;
        }
    }

    /// One finding for each cause that no other line rules out.
    fn finish(mut self) -> Vec<Finding> {
        self.findings.retain(|rule, _| !(self.has_working_gpu && RULES.all[*rule].if_no_gpu));
        self.findings.retain(|rule, _| RULES.all[*rule].confirmed_by.is_empty() || self.confirmed_rules.contains(rule));
        let mut seen = BTreeMap::from_iter(self.findings.iter().map(|(rule, finding)| (*rule, finding.cause)));
        let mut by_cause = BTreeMap::<Cause, Finding>::new();
        for (rule_index, finding) in self.findings {
            let rule = &RULES.all[rule_index];
            let is_root_cause = |cause: &Cause| rule.last_resort && *cause < rule.cause;
            if seen.values().any(|cause| rule.explained_by.contains(cause) || is_root_cause(cause)) {
                // Otherwise two rules that explain each other would both be dropped.
                seen.remove(&rule_index);
                continue;
            }
            let known = by_cause.remove(&rule.cause);
            by_cause.insert(rule.cause, known.into_iter().fold(finding, Finding::merge));
        }
        by_cause.into_values().collect()
    }
}

fn build_remediation(cause: Cause, text: &str) -> String {
    match cause {
        Cause::MissingLibrary => format!("Restore {} by unpacking the bundle again.", extract_library_name(text)),
        Cause::LlvmCannotSelect => {
            format!("{} Instruction selection failed at {}.", cause.get_remediation(), extract_dag_node(text))
        }
        _ => cause.get_remediation().into(),
    }
}

fn extract_excerpt(text: &str, position: usize) -> String {
    let skipped = text[..position].chars().count().saturating_sub(EXCERPT_LENGTH / 2);
    text.chars().skip(skipped).take(EXCERPT_LENGTH).collect::<String>().trim().to_owned()
}

fn extract_library_name(text: &str) -> &str {
    let before_message = text.split(": cannot open").next().unwrap_or(text);
    let mut words = before_message.split([' ', ':', '/', '"', '\'']);
    words.rfind(|word| word.contains(".so")).unwrap_or("the library")
}

fn extract_dag_node(text: &str) -> &str {
    let node = text.split_once(" = ").or_else(|| text.split_once("instr:")).or_else(|| text.split_once("select:"));
    node.map(|(_, node)| node.trim()).filter(|node| !node.is_empty()).unwrap_or("an instruction")
}

/// Appends the rest of a line, or at least `CHUNK_BYTES` of it. False at EOF. `read_until` is
/// several times slower.
fn read_line_chunk(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    let start = line.len();
    loop {
        let buffer = reader.fill_buf()?;
        let end = memchr(b'\n', buffer).map(|offset| offset + 1);
        let length = end.unwrap_or(buffer.len());
        line.extend_from_slice(&buffer[..length]);
        reader.consume(length);
        if end.is_some() || length == 0 || line.len() - start >= CHUNK_BYTES {
            return Ok(line.len() > start);
        }
    }
}

/// Root causes come first.
pub fn scan(log: impl Read) -> io::Result<Vec<Finding>> {
    scan_filtered(log, |_| true)
}

/// Like [`scan`], for a kernel log, without the lines of devices other than `pci_addresses` (`0000:01:00.0`).
///
/// A line that names no device is kept, unless it continues another device's record. An empty `pci_addresses` means
/// unknown, and keeps every amdgpu device. The radeon module's lines are always dropped. A malformed address gives
/// [`io::ErrorKind::InvalidInput`].
pub fn scan_for_devices(log: impl Read, pci_addresses: &[String]) -> io::Result<Vec<Finding>> {
    let mut filter =
        DeviceFilter::new(pci_addresses).map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message))?;
    scan_filtered(log, |line| filter.accepts(line))
}

fn scan_filtered(log: impl Read, mut accepts_line: impl FnMut(&[u8]) -> bool) -> io::Result<Vec<Finding>> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(log);
    let mut reader = BufReader::with_capacity(CHUNK_BYTES, decoded);
    let (mut scanner, mut line, mut number) = (Scanner::default(), Vec::new(), 1);
    let mut normalized = String::new();
    while read_line_chunk(&mut reader, &mut line)? {
        let visible = normalize_line(&line, &mut normalized);
        if accepts_line(visible) && RULES.may_match(visible) {
            scanner.scan_line(number, visible);
        }
        if line.ends_with(b"\n") {
            number += 1;
            line.clear();
        } else {
            line.drain(..line.len().saturating_sub(OVERLAP_BYTES));
        }
    }
    Ok(scanner.finish())
}

/// Explain a log of llama.cpp, Mesa or the kernel
#[derive(Debug, clap::Args)]
pub struct Diagnose {
    /// The log, or - for standard input
    #[arg(default_value = "-")]
    log: PathBuf,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

impl Diagnose {
    pub fn run(&self) -> Result<String> {
        let findings = match self.log.as_os_str() == "-" {
            true => scan(io::stdin().lock()),
            false => File::open(&self.log).and_then(scan),
        };
        let findings = findings.with_context(|| format!("cannot read {}", self.log.display()))?;
        if self.json {
            return Ok(serde_json::to_string_pretty(&findings)? + "\n");
        }
        let format_finding =
            |it: &Finding| format!("{}, line {}: {}\n  {}\n", it.cause, it.line, it.text, it.remediation);
        Ok(findings.iter().map(format_finding).collect())
    }
}
