//! Parses and validates a host file.

pub mod gpus;
mod secrets;
mod source;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Error, Result, anyhow, ensure};
use camino::Utf8Path;
use oldiron_hardware::compiler::Compiler;
use oldiron_hardware::cpu::{self, Cpu};
use oldiron_hardware::userland::{self, Userland};
use oldiron_hardware::variables::{Env, MAX_WORKGROUP_SIZE, MAX_WORKGROUP_SIZE_VALUES, is_reserved_variable};
use oldiron_util::names;
use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess, Visitor};

use self::gpus::{GpuList, HostGpu};
use self::source::HostSource;

/// Linux refuses to start a program with a longer variable.
const MAX_VALUE_BYTES: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "keys such as `gpu`, `cpu` and `userland`")]
struct HostFile {
    #[serde(alias = "Description")]
    description: Option<String>,
    #[serde(alias = "GPU", alias = "Gpu")]
    gpu: GpuList,
    #[serde(alias = "CPU", alias = "Cpu")]
    cpu: String,
    #[serde(alias = "Userland")]
    userland: String,
    #[serde(alias = "Compiler")]
    compiler: Option<String>,
    #[serde(alias = "Mesa")]
    mesa: Option<String>,
    #[serde(alias = "llama_cpp", alias = "llama.cpp")]
    llama_cpp: Option<String>,
    #[serde(alias = "Models")]
    models: Option<ModelPaths>,
    #[serde(alias = "Env")]
    env: Option<EnvMap>,
    #[serde(alias = "run_limit")]
    run_limit: Option<String>,
}

#[derive(Default)]
struct ModelPaths(Vec<String>);

impl<'de> Deserialize<'de> for ModelPaths {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for ModelPaths {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a GGUF file's path, or a list of them")
    }

    fn visit_str<E>(self, path: &str) -> Result<Self, E> {
        Ok(Self(vec![path.into()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, paths: A) -> Result<Self, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(paths)).map(Self)
    }
}

/// Unlike a plain map, it names the expected form in a type error.
#[derive(Default)]
struct EnvMap(Env);

impl<'de> Deserialize<'de> for EnvMap {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for EnvMap {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("indented lines of `NAME: value`")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        Env::deserialize(de::value::MapAccessDeserializer::new(map)).map(Self)
    }
}

pub struct Host {
    pub source: HostSource,
    pub name: String,
    pub description: String,
    /// At least one.
    pub gpus: Vec<HostGpu>,
    pub cpu: &'static Cpu,
    pub userland: &'static Userland,
    pub compiler: Option<Compiler>,
    pub mesa: Option<String>,
    pub llama_cpp: Option<String>,
    pub models: Vec<String>,
    pub env: Env,
    /// `Some(None)` removes the chip's limit.
    pub run_limit: Option<Option<u64>>,
}

/// The file's stem, restricted to characters that are valid in Nix and shell names.
pub fn derive_name(file: &Utf8Path) -> Result<String> {
    let words = file.file_stem().unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    ensure!(
        (1..=100).contains(&name.len()),
        "{file}: a host is named after its file: use 1 to 100 ASCII letters and digits"
    );
    Ok(name)
}

fn parse_compiler(input: &str) -> Result<Compiler> {
    let choices = BTreeMap::from([("aco", Compiler::Aco), ("llvm", Compiler::Llvm)]);
    let found = choices.iter().find(|(name, _)| names::are_equivalent(name, input));
    found
        .map(|(_, compiler)| *compiler)
        .ok_or_else(|| anyhow!(names::format_unknown("compiler", input, &["aco", "llvm"])))
}

fn parse_run_limit(input: &str) -> Result<Option<u64>> {
    if names::are_equivalent(input, "none") {
        return Ok(None);
    }
    let limit = input.trim().parse().ok().filter(|limit| (1..=1_000_000).contains(limit));
    limit
        .map(Some)
        .with_context(|| format!("`{input}` is not a limit: write a number of runs from 1 to 1000000, or `none`"))
}

fn validate_text(text: &str) -> Result<()> {
    ensure!(!text.contains('\0'), "text cannot contain a NUL character");
    ensure!(text.len() <= MAX_VALUE_BYTES, "a value may have {MAX_VALUE_BYTES} bytes at most");
    // A bundle that named a store path would depend on it.
    ensure!(!text.contains("/nix/store/"), "a bundle cannot refer to the Nix store");
    Ok(())
}

fn validate_variable(name: &str, value: &str) -> Result<()> {
    let is_identifier = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(
        is_identifier && name.starts_with(|c: char| !c.is_ascii_digit()),
        "`{name}` is not a valid variable name: use letters, digits and _"
    );
    if name == MAX_WORKGROUP_SIZE {
        let choices = MAX_WORKGROUP_SIZE_VALUES;
        ensure!(choices.contains(&value), "{name} is `{value}`: expected one of {}", choices.join(", "));
        return Ok(());
    }
    ensure!(
        !is_reserved_variable(name) && !name.starts_with("OLDIRON_"),
        "{name} is reserved: it would override the bundle's configuration"
    );
    validate_text(value)
}

impl Host {
    pub fn read(path: &Utf8Path) -> Result<Self> {
        let source = HostSource::read(path)?;
        let file: HostFile = source.parse()?;
        let locate_error = |key_path: &'static [&'static str]| {
            let source = &source;
            move |error: Error| source.create_error(key_path, error)
        };
        let gpus = file.gpu.resolve(&source)?;
        let description = file.description.unwrap_or_else(|| gpus[0].chip.title.clone());
        validate_text(&description).map_err(locate_error(&["description"]))?;
        let models = file.models.unwrap_or_default().0;
        models.iter().try_for_each(|model| validate_text(model)).map_err(locate_error(&["models"]))?;
        let env = file.env.unwrap_or_default().0;
        for (name, value) in &env {
            if secrets::is_secret(name, value) {
                return Err(source.create_redacted_error(&["env", name], secrets::format_rejection(name)));
            }
            validate_variable(name, value).map_err(|error| source.create_error(&["env", name], error))?;
        }
        Ok(Self {
            name: derive_name(path)?,
            description,
            gpus,
            cpu: cpu::find_cpu(&file.cpu).map_err(locate_error(&["cpu"]))?,
            userland: userland::find_userland(&file.userland).map_err(locate_error(&["userland"]))?,
            compiler: file.compiler.as_deref().map(parse_compiler).transpose().map_err(locate_error(&["compiler"]))?,
            mesa: file.mesa,
            llama_cpp: file.llama_cpp,
            models,
            env,
            run_limit: file
                .run_limit
                .as_deref()
                .map(parse_run_limit)
                .transpose()
                .map_err(locate_error(&["run-limit"]))?,
            source,
        })
    }
}
