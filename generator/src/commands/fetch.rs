//! `oldiron fetch`: adds the lock's downloads to the Nix store.

use std::fs;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use crate::fetch::{Fetcher, list_downloads};
use crate::files::{copy_tree, remove_path};
use crate::nix::Nix;
use crate::project::Project;

/// Add the lock's downloads to the Nix store, through this machine's package clients
#[derive(Debug, clap::Args)]
pub struct Fetch {
    /// Names or files of hosts whose sources to fetch [default: all of hosts/]
    hosts: Vec<String>,
    /// Take everything from this directory, and nothing from the network
    #[arg(long, value_name = "DIRECTORY")]
    from: Option<Utf8PathBuf>,
    /// Also copy everything into this directory, for a later --from
    #[arg(long, value_name = "DIRECTORY")]
    save: Option<Utf8PathBuf>,
}

impl Fetch {
    pub fn run(&self, project: &Project) -> Result<()> {
        let named: Vec<_> = self.hosts.iter().map(|host| project.find_host_file(host)).collect::<Result<_>>()?;
        let files = if named.is_empty() { project.list_host_files()? } else { named };
        let plans = files.iter().map(|file| project.plan_host(file)).collect::<Result<Vec<_>>>()?;
        let downloads = list_downloads(project, &Vec::from_iter(plans.iter().map(|plan| &plan.run.versions)))?;
        Fetcher { project, nix: &Nix::detect()?, directory: self.from.as_deref() }.fetch(downloads.iter())?;
        if let Some(directory) = &self.save {
            fs::create_dir_all(directory).with_context(|| format!("cannot create {directory}"))?;
            for download in &downloads {
                let (partial, saved) =
                    (directory.join(".partial"), directory.join(download.path.file_name().unwrap_or_default()));
                if !saved.exists() {
                    remove_path(&partial)?;
                    copy_tree(&download.path, &partial)?;
                    fs::rename(partial, saved)?;
                }
            }
        }
        eprintln!("all {} downloads are in the store", downloads.len());
        Ok(())
    }
}
