//! `sources.lock`: every download, by hash.

pub mod revision;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, anyhow, ensure};
use camino::Utf8Path;
use oldiron_formats::parse_versioned;
use oldiron_hardware::version::Version;
use oldiron_util::names;
use serde::{Deserialize, Serialize};

pub const FILE: &str = "sources.lock";
const VERSION: u32 = 1;
/// The set that Nix itself unpacks, pinned by the hashes of its trees.
pub const BOOTSTRAP: &str = "bootstrap";
/// The defaults of earlier releases, which host files may still name.
const RETIRED_LLAMA_CPP: [&str; 1] = ["4df29be4f4c3673f428170fda944a5b19f743bb8"];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lock {
    version: u32,
    pub defaults: Defaults,
    pub mesa: BTreeMap<String, Mesa>,
    pub llama_cpp: BTreeMap<String, LlamaCpp>,
    pub models: BTreeMap<String, BTreeMap<String, File>>,
    pub conda: BTreeMap<String, CondaSet>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Defaults {
    pub mesa: String,
    pub llama_cpp: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub url: String,
    pub sha256: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mesa {
    pub url: String,
    pub sha256: String,
    pub kernel: Version,
    /// Whether we have built it.
    pub built: bool,
    /// The Debian suite that has the same tarball.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debian: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LlamaCpp {
    pub commit: String,
    pub url: String,
    pub tree: String,
    pub node_modules: String,
    pub built: bool,
    /// A source package that holds the same tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pypi: Option<Sdist>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sdist {
    pub package: String,
    pub version: String,
    #[serde(rename = "folder")]
    pub subdirectory: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CondaSet {
    pub specs: Vec<String>,
    /// A set whose packages this one uses and does not repeat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extends: Option<String>,
    #[serde(default)]
    pub packages: Vec<Package>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub build: String,
    #[serde(default)]
    pub license: String,
    pub url: String,
    pub sha256: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<String>,
}

impl Package {
    pub fn to_exact_spec(&self) -> String {
        format!("{}=={}={}", self.name, self.version, self.build)
    }
}

pub fn get_url_file_name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or_default()
}

/// Upstream tags a release `v1.0.0`, and the lock names it `1.0.0`.
fn strip_tag_prefix(tag: &str) -> &str {
    tag.strip_prefix('v').unwrap_or(tag)
}

fn is_commit_prefix(commit: &str, prefix: &str) -> bool {
    prefix.len() >= 7 && commit.starts_with(prefix)
}

pub struct ToolVersions {
    pub llvm: Version,
    pub meson: Version,
    pub glibc: Version,
}

fn create_not_locked_error<T>(
    kind: &str,
    option: &str,
    requested: &str,
    locked: &BTreeMap<String, T>,
) -> anyhow::Error {
    let choices: Vec<&str> = locked.keys().map(String::as_str).collect();
    anyhow!("{}\n  `oldiron lock {option}` adds another", names::format_unknown(kind, requested, &choices))
}

impl Lock {
    pub fn read(root: &Utf8Path) -> Result<Self> {
        let path = root.join(FILE);
        let read = || parse_versioned(&fs::read(&path)?, VERSION);
        read().with_context(|| format!("cannot read {path}"))
    }

    pub fn find_mesa(&self, requested: Option<&str>) -> Result<(&String, &Mesa)> {
        let requested = requested.unwrap_or(&self.defaults.mesa).trim();
        self.mesa
            .get_key_value(requested)
            .ok_or_else(|| create_not_locked_error("Mesa version", "--mesa VERSION", requested, &self.mesa))
    }

    /// The lock's name for a tag, or for a commit prefix of at least seven digits.
    pub fn find_llama_cpp(&self, requested: Option<&str>) -> Result<&str> {
        let requested = requested.unwrap_or(&self.defaults.llama_cpp).trim().to_lowercase();
        let is_match =
            |name: &str, commit: &str| name == strip_tag_prefix(&requested) || is_commit_prefix(commit, &requested);
        let found = self.llama_cpp.iter().find(|(name, source)| is_match(name, &source.commit));
        let unknown = || create_not_locked_error("llama.cpp version", "--llama-cpp TAG", &requested, &self.llama_cpp);
        found.map(|(name, _)| name.as_str()).ok_or_else(unknown)
    }

    /// Whether an earlier oldiron built this commit, and the lock no longer has it.
    pub fn has_retired(&self, llama_cpp: &str) -> bool {
        let requested = llama_cpp.trim().to_lowercase();
        self.find_llama_cpp(Some(&requested)).is_err()
            && RETIRED_LLAMA_CPP.iter().any(|commit| is_commit_prefix(commit, &requested))
    }

    fn get_package_version(&self, set: &str, name: &str) -> Result<Version> {
        let package = self.conda.get(set).and_then(|set| set.packages.iter().find(|package| package.name == name));
        Ok(Version::new(&package.with_context(|| format!("{FILE} has no {name} in the set `{set}`"))?.version))
    }

    pub fn get_tool_versions(&self) -> Result<ToolVersions> {
        let (llvm, meson) =
            (self.get_package_version("llvm", "llvmdev")?, self.get_package_version("toolchain", "meson")?);
        let is_llvm_20 = (Version::new("20")..Version::new("21")).contains(&llvm);
        ensure!(is_llvm_20, "{FILE} has LLVM {llvm}, and only LLVM 20 is reported to work on these GPUs");
        ensure!(meson >= Version::new("1.4"), "{FILE} has Meson {meson}, and Mesa needs 1.4 or newer");
        Ok(ToolVersions { llvm, meson, glibc: self.get_package_version("toolchain", "sysroot_linux-64")? })
    }
}
