//! Lists the lock's downloads, named as `nix/base/download.nix` names them.

use std::fs;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use oldiron_formats::plan::Versions;
use serde::Deserialize;

use crate::lock::{Package, Sdist, get_url_file_name};
use crate::nix::store_path::compute_fixed_output_path;
use crate::project::Project;

/// A way to get a download other than its URL.
pub enum Client<'a> {
    None,
    Conda { set: &'a str, package: &'a Package },
    Apt { suite: &'a str, version: &'a str },
    Pip(&'a Sdist),
    Cargo,
    Npm { llama_cpp: &'a str },
}

pub struct Download<'a> {
    pub name: String,
    pub path: Utf8PathBuf,
    pub is_tree: bool,
    /// None where only a derivation can download it.
    pub url: Option<&'a str>,
    pub client: Client<'a>,
}

impl<'a> Download<'a> {
    fn new(name: &str, sha256: &str, is_tree: bool, url: Option<&'a str>, client: Client<'a>) -> Self {
        Self { name: name.into(), path: compute_fixed_output_path(name, sha256, is_tree), is_tree, url, client }
    }

    fn from_url(url: &'a str, sha256: &str, client: Client<'a>) -> Self {
        Self::new(get_url_file_name(url), sha256, false, Some(url), client)
    }

    /// Nix reads these while it evaluates, before it can list the dependencies of a build.
    pub fn is_needed_to_evaluate(&self) -> bool {
        self.is_tree && self.url.is_some()
    }
}

#[derive(Deserialize)]
struct CargoLock {
    package: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    /// None for a workspace member.
    checksum: Option<String>,
}

fn list_crates(project: &Project) -> Result<Vec<Download<'static>>> {
    let read = || anyhow::Ok(toml::from_str(&fs::read_to_string(project.root.join("Cargo.lock"))?)?);
    let locked: CargoLock = read().context("cannot read Cargo.lock")?;
    let download = |Crate { name, version, checksum }| {
        Some(Download::new(&format!("{name}-{version}.crate"), &checksum?, false, None, Client::Cargo))
    };
    Ok(locked.package.into_iter().filter_map(download).collect())
}

/// All downloads for the default versions and for `versions`.
pub fn list_downloads<'a>(project: &'a Project, versions: &[&Versions]) -> Result<Vec<Download<'a>>> {
    let lock = &project.lock;
    let mut downloads = list_crates(project)?;
    for (set, packages) in &lock.conda {
        downloads.extend(packages.packages.iter().map(|package| {
            let (client, Package { name, version, build, url, .. }) = (Client::Conda { set, package }, package);
            match &package.tree {
                Some(tree) => Download::new(&format!("{name}-{version}-{build}"), tree, true, Some(url), client),
                None => Download::from_url(url, &package.sha256, client),
            }
        }));
    }
    let uses_mesa = |version: &str| versions.iter().any(|it| it.mesa.to_string() == version);
    let uses_llama_cpp = |name: &str| versions.iter().any(|it| it.llama_cpp == name);
    // The simulator is always built from the default.
    for (version, source) in
        lock.mesa.iter().filter(|(version, _)| uses_mesa(version) || **version == lock.defaults.mesa)
    {
        let client = source.debian.as_ref().map_or(Client::None, |suite| Client::Apt { suite, version });
        downloads.push(Download::from_url(&source.url, &source.sha256, client));
    }
    for (name, source) in
        lock.llama_cpp.iter().filter(|(name, _)| uses_llama_cpp(name) || **name == lock.defaults.llama_cpp)
    {
        let client = source.pypi.as_ref().map_or(Client::None, Client::Pip);
        downloads.push(Download::new(
            &format!("llama.cpp-{}", source.commit),
            &source.tree,
            true,
            Some(&source.url),
            client,
        ));
        downloads.push(Download::new(
            "llama-ui-node-modules",
            &source.node_modules,
            true,
            None,
            Client::Npm { llama_cpp: name },
        ));
    }
    let model_files = lock.models.values().flat_map(|files| files.values());
    downloads.extend(model_files.map(|file| Download::from_url(&file.url, &file.sha256, Client::None)));
    let mut seen = std::collections::HashSet::new();
    downloads.retain(|download| seen.insert(download.path.clone()));
    Ok(downloads)
}
