//! The rules of `catalog/failures.yaml`, and the search for their patterns in one line.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde::Deserialize;

use crate::catalog;
use crate::failure::Cause;

/// The prefilter matches this many bytes of each pattern. Longer anchors make the DFA slower to build.
const ANCHOR_LENGTH: usize = 8;

pub static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::new(catalog::load(include_str!("../../catalog/failures.yaml"))));

/// Substrings that must all occur in one line.
type Pattern = Vec<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct RuleFile {
    working_gpu: Vec<Pattern>,
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rule {
    pub cause: Cause,
    patterns: Vec<Pattern>,
    #[serde(default)]
    unless: Vec<String>,
    #[serde(default)]
    pub cleared_by: Vec<Pattern>,
    #[serde(default)]
    pub confirmed_by: Vec<Pattern>,
    #[serde(default)]
    pub if_no_gpu: bool,
    #[serde(default)]
    pub explained_by: Vec<Cause>,
    #[serde(default)]
    pub last_resort: bool,
}

/// The effect of a matching pattern. The values are indices into `Rules::all`.
#[derive(Clone, Copy)]
pub enum PatternRole {
    Matches(usize),
    Clears(usize),
    Confirms(usize),
    WorkingGpu,
}

pub struct Rules {
    pub all: Vec<Rule>,
    patterns: Vec<(Pattern, PatternRole)>,
    /// One anchor per pattern. It rejects most lines before the substring search.
    prefilter: AhoCorasick,
}

impl Rules {
    fn new(RuleFile { working_gpu, rules }: RuleFile) -> Self {
        let mut patterns = Vec::from_iter(working_gpu.into_iter().map(|pattern| (pattern, PatternRole::WorkingGpu)));
        for (index, rule) in rules.iter().enumerate() {
            patterns.extend(rule.patterns.iter().map(|pattern| (pattern.clone(), PatternRole::Matches(index))));
            patterns.extend(rule.cleared_by.iter().map(|pattern| (pattern.clone(), PatternRole::Clears(index))));
            patterns.extend(rule.confirmed_by.iter().map(|pattern| (pattern.clone(), PatternRole::Confirms(index))));
        }
        let anchors = patterns.iter().map(|(pattern, _)| {
            let longest = pattern.iter().max_by_key(|part| part.len()).expect("a pattern has a substring");
            &longest[longest.len().saturating_sub(ANCHOR_LENGTH)..]
        });
        let mut prefilter = AhoCorasick::builder();
        let prefilter = prefilter.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(anchors);
        Self { all: rules, prefilter: prefilter.expect("the anchors fit in a DFA"), patterns }
    }

    pub fn may_match(&self, line: &[u8]) -> bool {
        self.prefilter.is_match(line)
    }

    /// The role and byte offset of each pattern that occurs in the lowercase `line`.
    pub fn find_patterns<'a>(&'a self, line: &'a str) -> impl Iterator<Item = (PatternRole, usize)> + 'a {
        let mut candidates =
            Vec::from_iter(self.prefilter.find_overlapping_iter(line).map(|it| it.pattern().as_usize()));
        candidates.sort_unstable();
        candidates.dedup();
        candidates.into_iter().filter_map(move |candidate| {
            let (pattern, role) = &self.patterns[candidate];
            let position = pattern.iter().map(|part| line.find(part)).min().flatten()?;
            let is_excluded = |rule: usize| self.all[rule].unless.iter().any(|word| line.contains(word));
            (!matches!(*role, PatternRole::Matches(rule) if is_excluded(rule))).then_some((*role, position))
        })
    }
}
