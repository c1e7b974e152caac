//! Resolves a Hugging Face model as llama.cpp's `-hf` does, and fetches its header. It runs the system's curl,
//! which has the CA certificates and proxy settings that a static program lacks.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::gguf::GgufHeader;

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
/// Substrings of the names of a repository's GGUF files that are not the model.
const AUXILIARY_FILE_MARKERS: [&str; 6] = ["imatrix", "mmproj", "mtp-", "dflash-", "eagle3-", "dspark-"];
const DEFAULT_QUANTIZATIONS: [&str; 2] = ["Q4_K_M", "Q8_0"];

fn get_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn get_endpoint() -> String {
    let configured = get_variable("MODEL_ENDPOINT").or_else(|| get_variable("HF_ENDPOINT"));
    format!("{}/", configured.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/'))
}

/// Aborts the download when `read` returns.
fn download<T>(url: &str, read: impl FnOnce(&mut dyn BufRead) -> Result<T>) -> Result<T> {
    let mut curl = Command::new("curl")
        .args(["--silent", "--show-error", "--fail", "--location", "--globoff", "--header", "@-"])
        .args(["--connect-timeout", "30", "--speed-time", "30", "--url", url])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot run curl: install it")?;
    // The token goes through stdin, because every user can read a command line.
    let token = get_variable("HF_TOKEN").filter(|_| url.starts_with(&get_endpoint()));
    let request_headers = token.map(|token| format!("Authorization: Bearer {}\n", token.trim())).unwrap_or_default();
    curl.stdin.take().expect("the stream is piped").write_all(request_headers.as_bytes())?;
    let result = read(&mut BufReader::new(curl.stdout.as_mut().expect("the stream is piped")));
    curl.kill()?;
    let stderr = String::from_utf8_lossy(&curl.wait_with_output()?.stderr).trim().to_owned();
    result.map_err(|error| if stderr.is_empty() { error } else { anyhow!(stderr) })
}

pub fn fetch_header(url: &str) -> Result<GgufHeader> {
    download(url, |stream| GgufHeader::read(stream)).with_context(|| format!("cannot read the model {url}"))
}

pub fn is_repository_name(text: &str) -> bool {
    let is_component = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    text.split_once('/').is_some_and(|(owner, rest)| is_component(owner) && is_component(rest))
        && !text.ends_with(".gguf")
}

/// As a whole word, so that F16 is not found in BF16.
fn has_quantization(file: &str, quantization: &str) -> bool {
    let delimit_words = |text: &str| format!("-{}-", text.to_uppercase().replace(['.', '/'], "-"));
    delimit_words(file).contains(&delimit_words(quantization))
}

/// The URL of the model's first shard.
pub fn resolve_url(name: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Entry {
        path: String,
    }
    let (repository, quantization) = name.split_once(':').unwrap_or((name, ""));
    let tree_url = format!("{}api/models/{repository}/tree/main?recursive=true", get_endpoint());
    let entries: Vec<Entry> =
        download(&tree_url, |stream| Ok(serde_json::from_reader(stream)?)).with_context(|| {
            format!("there is no file {name}, and Hugging Face does not list it (a gated model needs HF_TOKEN)")
        })?;
    let is_model = |path: &&str| {
        let file = path.rsplit('/').next().unwrap_or(path);
        file.ends_with(".gguf") && !AUXILIARY_FILE_MARKERS.iter().any(|word| file.contains(word))
    };
    let models: Vec<&str> = entries.iter().map(|entry| entry.path.as_str()).filter(is_model).collect();
    ensure!(!models.is_empty(), "{repository} has no GGUF model: look for a repository whose name ends in -GGUF");
    let find = |quantization: &str| models.iter().find(|file| has_quantization(file, quantization));
    let file = match quantization {
        "" => DEFAULT_QUANTIZATIONS.into_iter().find_map(find).unwrap_or(&models[0]),
        _ => find(quantization)
            .with_context(|| format!("{repository} has no {quantization}, only {}", models.join(", ")))?,
    };
    Ok(format!("{}{repository}/resolve/main/{}", get_endpoint(), utf8_percent_encode(file, ESCAPED_IN_PATHS)))
}
