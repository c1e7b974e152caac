//! The catalog's CPU microarchitectures.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use serde::Deserialize;

use crate::catalog::{find_by_name, load};

pub static CPUS: LazyLock<Vec<Cpu>> = LazyLock::new(|| load(include_str!("../catalog/cpus.yaml")));

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cpu {
    pub march: String,
    pub aliases: Vec<String>,
    extends: Option<String>,
    adds: Vec<String>,
    #[serde(rename = "without")]
    pub disabled_extensions: Vec<String>,
    #[serde(rename = "common")]
    pub is_baseline: bool,
    pub families: Vec<u32>,
}

impl Cpu {
    pub fn features(&self) -> BTreeSet<String> {
        let parent = CPUS.iter().find(|cpu| Some(&cpu.march) == self.extends.as_ref());
        let mut features = parent.map(Cpu::features).unwrap_or_default();
        features.extend(self.adds.iter().cloned());
        features
    }

    /// The CPU for which the code outside llama.cpp's CPU back end is built.
    pub fn find_baseline(&self) -> &'static Cpu {
        let features = self.features();
        let is_compatible = |cpu: &&Cpu| cpu.is_baseline && cpu.features().is_subset(&features);
        CPUS.iter().rfind(is_compatible).expect("plain x86-64 is a baseline of every CPU")
    }
}

pub fn find_cpu(input: &str) -> Result<&'static Cpu> {
    find_by_name("cpu", input, &CPUS, |cpu| (&cpu.march, &cpu.aliases))
}
