//! The files that bundles are built from: a checkout, or the copy embedded in this program.

use std::env;

use anyhow::{Result, anyhow, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use oldiron_hardware::gpu;
use oldiron_util::names;

use crate::embedded::unpack_embedded;
use crate::files::list_directory;
use crate::host::Host;
use crate::lock::{self, Lock};
use crate::patches::{self, Patch};
use crate::plan::Plan;
use crate::planner;

pub struct Project {
    pub root: Utf8PathBuf,
    pub is_checkout: bool,
    pub lock: Lock,
    pub patches: Vec<Patch>,
}

impl Project {
    pub fn open(explicit_root: Option<&Utf8Path>) -> Result<Self> {
        let current_directory = Utf8PathBuf::try_from(env::current_dir()?)?;
        let is_checkout = |directory: &&Utf8Path| {
            directory.join(lock::FILE).exists() && directory.join("templates/host.nix.hbs").exists()
        };
        let checkout = explicit_root
            .map(|directory| current_directory.join(directory))
            .or_else(|| current_directory.ancestors().find(is_checkout).map(Into::into));
        let is_checkout = checkout.is_some();
        let root = checkout.map_or_else(unpack_embedded, Ok)?;
        Ok(Self { lock: Lock::read(&root)?, patches: patches::read_all(&root)?, root, is_checkout })
    }

    pub fn require_checkout(&self, command: &str) -> Result<()> {
        ensure!(self.is_checkout, "`oldiron {command}` changes a checkout of oldiron: run it in one");
        Ok(())
    }

    pub fn list_host_files(&self) -> Result<Vec<Utf8PathBuf>> {
        let mut files = list_directory(&self.root.join("hosts"))?;
        files.retain(|file| matches!(file.extension(), Some("yaml" | "yml")));
        Ok(files)
    }

    /// `name_or_file` is a path, a host's name, or a name or alias of a host's chip.
    pub fn find_host_file(&self, name_or_file: &str) -> Result<Utf8PathBuf> {
        let file = Utf8PathBuf::from(name_or_file);
        if file.is_file() || name_or_file.contains(['/', '.']) {
            return Ok(file);
        }
        let files = self.list_host_files()?;
        let stems: Vec<&str> = files.iter().filter_map(|file| file.file_stem()).collect();
        let find_by_stem = |name: &str| {
            let exact = stems.iter().position(|stem| *stem == name);
            exact
                .or_else(|| stems.iter().position(|stem| names::are_equivalent(stem, name)))
                .map(|index| files[index].clone())
        };
        if let Some(file) = find_by_stem(name_or_file) {
            return Ok(file);
        }
        let gpu =
            gpu::find_gpu(name_or_file).map_err(|_| anyhow!(names::format_unknown("host", name_or_file, &stems)))?;
        let has_chip = |file: &&Utf8PathBuf| {
            Host::read(file).is_ok_and(|host| host.gpus.iter().all(|it| it.chip.name == gpu.name))
        };
        match (find_by_stem(&gpu.name), Vec::from_iter(files.iter().filter(has_chip)).as_slice()) {
            (Some(file), _) => Ok(file),
            (None, [only]) => Ok((*only).clone()),
            (None, []) => bail!("no host has the chip {}: write a host file with `oldiron detect`", gpu.name),
            (None, several) => {
                let stems = Vec::from_iter(several.iter().filter_map(|file| file.file_stem()));
                bail!("several hosts have the chip {}: name one of {}", gpu.name, stems.join(", "))
            }
        }
    }

    pub fn plan_host(&self, host_file: &Utf8Path) -> Result<Plan> {
        let plan = planner::create_plan(&Host::read(host_file)?, &self.patches, &self.lock)?;
        plan.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(plan)
    }
}
