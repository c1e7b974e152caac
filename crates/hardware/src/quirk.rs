//! The catalog's per-chip workarounds that need no patch.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::catalog::load;
use crate::compiler::Compiler;
use crate::condition::Condition;
use crate::variables::Env;

pub static QUIRKS: LazyLock<Vec<Quirk>> = LazyLock::new(|| load(include_str!("../catalog/quirks.yaml")));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Quirk {
    pub name: String,
    #[serde(rename = "why")]
    pub description: String,
    #[serde(rename = "when")]
    pub condition: Condition,
    pub compiler: Option<Compiler>,
    pub run_limit: Option<u64>,
    pub kernel: Option<String>,
    #[serde(default)]
    pub env: Env,
    #[serde(default)]
    pub defaults: Env,
}
