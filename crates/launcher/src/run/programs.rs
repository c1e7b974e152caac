//! The programs of llama.cpp that a bundle holds. Nix and the engine read the same list.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use oldiron_util::names;
use serde::Deserialize;

/// How a program reads its settings.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Parser {
    /// llama.cpp's common parser: flags, `LLAMA_ARG_*` variables and `config.ini`. `example` is the `llama_example`
    /// that selects the program's options.
    Common { example: String },
    /// Flags only, each with a list of values to run in turn.
    Bench,
    /// ggml-rpc-server's few flags.
    Worker,
    /// The launcher parses nothing, because the program never uses the GPU.
    None,
}

#[derive(Deserialize)]
pub struct Program {
    pub name: String,
    pub parser: Parser,
}

static PROGRAMS: LazyLock<Vec<Program>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../programs.json")).expect("the tests parse it"));

pub fn find_program(name: &str) -> Result<&'static Program> {
    PROGRAMS.iter().find(|program| program.name == name).ok_or_else(|| {
        let program_names: Vec<&str> = PROGRAMS.iter().map(|program| program.name.as_str()).collect();
        anyhow!(names::format_unknown("tool", name, &program_names))
    })
}
