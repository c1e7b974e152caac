//! Validates the path of a user's model.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub fn require_model(model: &Path) -> Result<()> {
    let mut magic = [0; 4];
    // Reading from a pipe would block, or consume bytes that llama.cpp needs.
    ensure!(fs::metadata(model).ok().is_none_or(|it| it.is_file()), "{} is not a file", model.display());
    let read = File::open(model).and_then(|mut file| file.read_exact(&mut magic));
    read.with_context(|| format!("cannot read the model {}", model.display()))?;
    ensure!(magic == *b"GGUF", "{} is not a GGUF model", model.display());
    Ok(())
}

pub fn build_arguments(model: &Path, words: &[&str]) -> Vec<OsString> {
    ["-m".into(), model.into()].into_iter().chain(words.iter().map(Into::into)).collect()
}
