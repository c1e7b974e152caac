//! Adds downloads to the Nix store, from package clients, URLs or a directory.

pub mod clients;
mod downloads;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, anyhow, ensure};
use camino::{Utf8Path, Utf8PathBuf};

use self::downloads::Client;
pub use self::downloads::{Download, list_downloads};
use crate::cache::{create_cache_directory, create_scratch_directory};
use crate::files::{copy_tree, unpack_archive};
use crate::lock::get_url_file_name;
use crate::nix::Nix;
use crate::project::Project;

pub struct Fetcher<'a> {
    pub project: &'a Project,
    pub nix: &'a Nix,
    /// If set, downloads are read from it and the network is not used.
    pub directory: Option<&'a Utf8Path>,
}

impl Fetcher<'_> {
    /// `source` is the file, the tree, or an archive of the tree.
    fn add_to_store(&self, download: &Download<'_>, source: &Utf8Path) -> Result<()> {
        let (_guard, scratch) = create_scratch_directory()?;
        let named = if download.is_tree && source.is_file() {
            unpack_archive(source, &scratch, &download.name)?
        } else if source.file_name() == Some(&download.name) && !source.is_symlink() {
            source.to_owned()
        } else {
            copy_tree(source, &scratch.join(&download.name)).map(|()| scratch.join(&download.name))?
        };
        ensure!(
            self.nix.add_to_store(&named)? == download.path,
            "hash mismatch: {} is not what the lock pins",
            download.name
        );
        Ok(())
    }

    fn import_from_directory(&self, directory: &Utf8Path, download: &Download<'_>) -> Result<()> {
        let names = [download.path.file_name(), Some(&download.name), download.url.map(get_url_file_name)];
        let source = names.into_iter().flatten().map(|name| directory.join(name)).find(|path| path.exists());
        self.add_to_store(download, &source.with_context(|| format!("{directory} has no {}", download.name))?)
    }

    /// `client_result` is the path from the download's package client. On an error, the URL is used.
    fn store_or_download(&self, download: &Download<'_>, client_result: Result<Utf8PathBuf>) -> Result<()> {
        let source = client_result.or_else(|client_error| {
            let url = download.url.context("it has no URL")?;
            eprintln!("fetching {url}");
            self.nix.download(url).map_err(|error| anyhow!("{client_error:#}; and from {url}: {error:#}"))
        });
        source
            .and_then(|source| self.add_to_store(download, &source))
            .with_context(|| format!("cannot fetch {}", download.name))
    }

    fn download_all(&self, missing: &[&Download<'_>]) -> Result<()> {
        let (_guard, scratch) = create_scratch_directory()?;
        let mut conda_sets = BTreeMap::<_, Vec<_>>::new();
        let mut derivation_attributes = Vec::new();
        for &download in missing {
            match download.client {
                Client::Conda { set, package } => conda_sets.entry(set).or_default().push((download, package)),
                Client::Apt { suite, version } => {
                    eprintln!("fetching {}", download.name);
                    self.store_or_download(download, clients::download_debian_mesa(suite, version, &scratch))?;
                }
                Client::Pip(sdist) => {
                    eprintln!("fetching {}", download.name);
                    self.store_or_download(download, clients::download_sdist(sdist, &scratch))?;
                }
                Client::Cargo => match clients::find_cached_crate(&download.name) {
                    Ok(file) => self.add_to_store(download, &file)?,
                    Err(_) => derivation_attributes
                        .push(format!("crateFiles.\"{}\"", download.name.trim_end_matches(".crate"))),
                },
                Client::Npm { llama_cpp } => derivation_attributes.push(format!("lockedNodeModules.\"{llama_cpp}\"")),
                Client::None => self.store_or_download(download, Err(anyhow!("no package has it")))?,
            }
        }
        for (set, members) in conda_sets {
            eprintln!("fetching {} conda packages of the set {set}", members.len());
            let files = clients::download_conda_packages(
                &Vec::from_iter(members.iter().map(|(_, package)| *package)),
                &scratch,
            );
            for (index, (download, _)) in members.iter().enumerate() {
                self.store_or_download(
                    download,
                    files.as_ref().map(|files| files[index].clone()).map_err(|error| anyhow!("{error:#}")),
                )?;
            }
        }
        if !derivation_attributes.is_empty() {
            let mut online = self.nix.with_certificates();
            online.env.extend(clients::get_npm_registry().map(|registry| ("npm_config_registry", registry)));
            let derivations = self.nix.instantiate(self.project, &[], &derivation_attributes)?;
            online.realise("downloads", &derivations, self.nix.list_pending_builds(&derivations)?.len())?;
        }
        Ok(())
    }

    /// Whatever has reached the store stays there, so an interrupted fetch resumes.
    pub fn fetch<'d>(&self, downloads: impl Iterator<Item = &'d Download<'d>>) -> Result<()> {
        let mut missing = Vec::from_iter(downloads);
        let missing_paths = self.nix.find_missing_paths(missing.iter().map(|download| &download.path))?;
        missing.retain(|download| missing_paths.contains(&download.path));
        let result = match self.directory {
            _ if missing.is_empty() => Ok(()),
            Some(directory) => missing.iter().try_for_each(|download| self.import_from_directory(directory, download)),
            None => self.download_all(&missing),
        };
        result.or_else(|error| {
            let log = create_cache_directory("logs")?.join("fetch.log");
            fs::write(&log, format!("{error:#}\n"))?;
            Err(error.context(format!("the step fetch failed; its log is {log}")))
        })
    }
}
