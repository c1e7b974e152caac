//! The two shader compilers of RADV, Mesa's Vulkan driver for Radeons.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compiler {
    Llvm,
    Aco,
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Llvm => "llvm",
            Self::Aco => "aco",
        })
    }
}

/// The value of `RADV_DEBUG` that selects `compiler`, with the flags of `flag_lists` that select no compiler.
/// `-flag` removes an earlier `flag`.
pub fn build_radv_debug<'a>(compiler: Compiler, flag_lists: impl IntoIterator<Item = &'a str>) -> String {
    let is_compiler_neutral = |flag: &&str| !matches!(flag.trim_start_matches(['+', '-']), "" | "llvm" | "all");
    let mut flags = BTreeSet::from_iter((compiler == Compiler::Llvm).then_some("llvm"));
    for flag in flag_lists.into_iter().flat_map(|list| list.split([',', ' ', '\n', '\t'])).filter(is_compiler_neutral) {
        match flag.strip_prefix('-') {
            Some(negated) => flags.remove(negated),
            None => flags.insert(flag),
        };
    }
    Vec::from_iter(flags).join(",")
}
