//! A model's files, on this machine or on Hugging Face.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::gguf::GgufHeader;
use crate::hub;

/// Splits `NAME-00001-of-00003.gguf` into `NAME` and the suffixes of all three shards. An unsharded model
/// has one empty suffix.
pub fn split_shard_names(model: &str) -> (&str, Vec<String>) {
    let split = || {
        let (start, count) = model.strip_suffix(".gguf")?.rsplit_once("-of-")?;
        let (name, number) = start.rsplit_once('-')?;
        let parse_shard_number = |text: &str| text.parse::<u16>().ok().filter(|value| text.len() == 5 && *value > 0);
        let count = parse_shard_number(number).and(parse_shard_number(count))?;
        Some((name, (1..=count).map(|number| format!("-{number:05}-of-{count:05}.gguf")).collect()))
    };
    split().unwrap_or_else(|| (model, vec![String::new()]))
}

/// The first shard's header, with the tensors of all shards.
fn merge_shard_headers(model: &str, read: impl Fn(&str) -> Result<GgufHeader>) -> Result<GgufHeader> {
    let (name, suffixes) = split_shard_names(model);
    let mut merged = read(&format!("{name}{}", suffixes[0]))?;
    for suffix in &suffixes[1..] {
        merged.tensors.extend(read(&format!("{name}{suffix}"))?.tensors);
    }
    Ok(merged)
}

pub fn read_shard_header(file: &Path) -> Result<GgufHeader> {
    let read = || {
        // Reading a pipe would block, or consume bytes that llama.cpp needs.
        ensure!(fs::metadata(file)?.is_file(), "it is not a file");
        GgufHeader::read(BufReader::with_capacity(1 << 16, File::open(file)?))
    };
    read().with_context(|| format!("cannot read the model {}", file.display()))
}

pub fn read_header(file: &Path) -> Result<GgufHeader> {
    file.to_str().map_or_else(
        || read_shard_header(file),
        |name| merge_shard_headers(name, |shard| read_shard_header(shard.as_ref())),
    )
}

pub enum ModelSource {
    File(PathBuf),
    /// `OWNER/REPOSITORY[:QUANTIZATION]`, as llama.cpp's `-hf` takes it.
    Hub(String),
    Url(String),
}

impl ModelSource {
    pub fn parse(input: &Path) -> Self {
        let Some(text) = input.to_str().filter(|_| !input.exists()) else { return Self::File(input.into()) };
        let is_url = text.starts_with("https://") || text.starts_with("http://");
        if is_url && text.contains(".gguf") {
            // Converts the URL of a file's web page on Hugging Face to its download URL.
            return Self::Url(text.trim_end_matches("?download=true").replacen("/blob/", "/resolve/", 1));
        }
        let hub_prefixes = ["https://huggingface.co/", "huggingface.co/", "https://hf.co/", "hf.co/", "hf://"];
        let name = hub_prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let name = name.trim_end_matches("/tree/main").trim_end_matches('/');
        if hub::is_repository_name(name) { Self::Hub(name.into()) } else { Self::File(input.into()) }
    }

    pub fn read_header(&self) -> Result<GgufHeader> {
        match self {
            Self::File(file) => read_header(file),
            Self::Hub(name) => merge_shard_headers(&hub::resolve_url(name)?, hub::fetch_header),
            Self::Url(url) => merge_shard_headers(url, hub::fetch_header),
        }
    }

    /// The llama.cpp arguments that load it. `--no-mmproj`, because the estimate excludes a projector.
    pub fn to_arguments(&self) -> Vec<String> {
        match self {
            Self::File(file) => vec!["-m".into(), file.display().to_string()],
            Self::Hub(name) => vec!["-hf".into(), name.clone(), "--no-mmproj".into()],
            Self::Url(url) => vec!["--model-url".into(), url.clone()],
        }
    }
}
