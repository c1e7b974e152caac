//! Ordered, dotted version numbers.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Compares its numeric components, and ignores any prefix and suffix: `gfx10.3`, `6.1.0-18-amd64`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Version(pub String);

impl Version {
    pub fn new(text: &str) -> Self {
        Self(text.to_owned())
    }

    fn parse_components(&self) -> [u32; 3] {
        let digits = self.0.trim_start_matches(|c: char| !c.is_ascii_digit());
        let dotted = digits.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or("");
        let mut parts = dotted.split('.').map(|part| part.parse().unwrap_or(0));
        std::array::from_fn(|_| parts.next().unwrap_or(0))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parse_components().cmp(&other.parse_components())
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
