//! `oldiron lock`: adds sources to the lock. The file is written once, after every step has succeeded.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use oldiron_formats::manifest::hash_file;
use oldiron_hardware::version::Version;
use oldiron_util::names;

use crate::cache::create_scratch_directory;
use crate::fetch::clients;
use crate::files::{unpack_archive, write_atomically};
use crate::lock::revision::{Revision, read_archive_commit};
use crate::lock::{BOOTSTRAP, FILE, LlamaCpp, Mesa, Package, get_url_file_name};
use crate::nix::Nix;
use crate::process::capture_stdout;
use crate::project::Project;

const CONDA_MIRROR: &str = "https://prefix.dev/conda-forge";
const LLAMA_CPP_ARCHIVES: &str = "https://github.com/ggml-org/llama.cpp/archive";
const WEB_UI_LOCK: &str = "ui/apps/chat/package-lock.json";
const DEBIAN_SUITES: [&str; 2] = ["trixie-backports", "trixie"];

/// Add a source to sources.lock, and solve conda sets that have no packages yet
#[derive(Debug, clap::Args)]
pub struct UpdateLock {
    /// Add this Mesa release
    #[arg(long, value_name = "VERSION", group = "source")]
    mesa: Option<String>,
    /// Add this llama.cpp: a tag such as v1.0.0 or b9000, or a commit's 40 digits
    #[arg(long, value_name = "TAG", group = "source")]
    llama_cpp: Option<String>,
    /// The URL of its tarball, instead of upstream's
    #[arg(long, requires = "source")]
    url: Option<String>,
    /// Solve this conda set again from its specs, with the sets that extend it
    #[arg(long, value_name = "SET")]
    solve: Vec<String>,
}

impl UpdateLock {
    pub fn run(&self, mut project: Project) -> Result<()> {
        project.require_checkout("lock")?;
        let (_guard, scratch) = create_scratch_directory()?;
        if let Some(version) = self.mesa.as_ref().filter(|version| !project.lock.mesa.contains_key(*version)) {
            let mesa = self.lock_mesa(version, &scratch).with_context(|| format!("cannot lock Mesa {version}"))?;
            project.lock.mesa.insert(version.clone(), mesa);
        }
        if let Some(requested) =
            self.llama_cpp.as_ref().filter(|requested| project.lock.find_llama_cpp(Some(requested)).is_err())
        {
            let revision = Revision::parse(requested)?;
            let source = self.lock_llama_cpp(&project, &revision, &scratch).context("cannot lock llama.cpp")?;
            project.lock.llama_cpp.insert(revision.name().into(), source);
        }
        self.solve_sets(&mut project, &scratch)?;
        project.lock.get_tool_versions()?;
        write_atomically(&project.root.join(FILE), &(serde_json::to_string_pretty(&project.lock)? + "\n"))?;
        eprintln!("{FILE} is up to date");
        Ok(())
    }

    fn lock_mesa(&self, version: &str, scratch: &Utf8Path) -> Result<Mesa> {
        let is_release = version.split('.').count() == 3 && version.split('.').all(|part| part.parse::<u32>().is_ok());
        ensure!(is_release, "a release is three numbers, such as 25.2.6");
        let nix = Nix::detect()?;
        let url = self.url.clone().unwrap_or_else(|| format!("https://archive.mesa3d.org/mesa-{version}.tar.xz"));
        let download_from_debian = |suite: &&str| {
            Some((clients::download_debian_mesa(suite, version, scratch).ok()?, Some((*suite).to_owned())))
        };
        let (tarball, debian) = match DEBIAN_SUITES.iter().filter(|_| self.url.is_none()).find_map(download_from_debian)
        {
            Some(found) => found,
            None => (nix.download(&url)?, None),
        };

        // Mesa states its minimum kernel version in the error message for an older one.
        let source = capture_stdout(
            Command::new("tar").args(["-xO", "--wildcards", "*/src/amd/common/ac_gpu_info.c", "-f"]).arg(&tarball),
        )?;
        let (_, kernel) = source.split_once("(kernel ").context("its source does not say which kernel it needs")?;
        let kernel = Version::new(kernel.split(['+', ')', ' ']).next().unwrap_or_default());
        let named_copy = scratch.join(get_url_file_name(&url));
        fs::copy(&tarball, &named_copy)?;
        nix.add_to_store(&named_copy)?;
        Ok(Mesa { url, sha256: hash_file(&tarball)?, kernel, built: false, debian })
    }

    fn lock_llama_cpp(&self, project: &Project, revision: &Revision, scratch: &Utf8Path) -> Result<LlamaCpp> {
        let nix = Nix::detect()?;
        let get_archive_url =
            |name: &str| self.url.clone().unwrap_or_else(|| format!("{LLAMA_CPP_ARCHIVES}/{name}.tar.gz"));
        let (Revision::Commit(upstream_name) | Revision::Tag(upstream_name)) = revision;
        let archive = nix.download(&get_archive_url(upstream_name))?;
        let commit = match revision {
            Revision::Commit(commit) => commit.clone(),
            Revision::Tag(_) => read_archive_commit(&archive)?,
        };
        // A tag can be moved, so the lock names the commit.
        let url = get_archive_url(&commit);
        let directory = unpack_archive(&archive, scratch, &format!("llama.cpp-{commit}"))?;
        ensure!(
            directory.join(WEB_UI_LOCK).exists(),
            "it has no {WEB_UI_LOCK}: oldiron needs the source layout of 1.0.0"
        );
        let (tree, source) = (nix.hash_tree(&directory)?, nix.add_to_store(&directory)?);

        // Nix reports a fixed-output derivation's actual hash when it is built with a wrong one.
        let derivations =
            nix.instantiate(project, &[("llamaSource", source.into())], &["unlockedNodeModules".into()])?;
        let stderr =
            nix.with_certificates().create_command("nix-store").arg("--realise").args(derivations).output()?.stderr;
        let stderr = String::from_utf8_lossy(&stderr);
        let actual_hash = stderr.rsplit_once("got:").and_then(|(_, rest)| rest.split_whitespace().next());
        let actual_hash =
            actual_hash.with_context(|| format!("npm could not install the web UI's packages:\n{stderr}"))?;
        let node_modules =
            capture_stdout(nix.create_command("nix-hash").args(["--type", "sha256", "--to-base16", actual_hash]))?;
        Ok(LlamaCpp { commit, url, tree, node_modules, built: false, pypi: None })
    }

    fn solve_sets(&self, project: &mut Project, scratch: &Utf8Path) -> Result<()> {
        let sets = &mut project.lock.conda;
        let mut names: Vec<String> = sets.keys().cloned().collect();
        if let Some(unknown) = self.solve.iter().find(|name| !names.contains(name)) {
            anyhow::bail!(names::format_unknown("set", unknown, &Vec::from_iter(names.iter().map(String::as_str))));
        }
        names.sort_by_key(|name| sets[name].extends.is_some());
        for name in names {
            let set = &sets[&name];
            let is_requested = [&name].into_iter().chain(&set.extends).any(|name| self.solve.contains(name));
            if !is_requested && !set.packages.is_empty() {
                continue;
            }
            eprintln!("solving {name}");
            let base =
                set.extends.as_ref().map(|base| sets.get(base).with_context(|| format!("{name} extends no known set")));
            let base = base.transpose()?.map_or(&[][..], |base| &base.packages);
            let specs: Vec<String> = set.specs.iter().cloned().chain(base.iter().map(Package::to_exact_spec)).collect();
            let mut packages = clients::solve_conda_specs(&specs, name == BOOTSTRAP, scratch)?;
            packages.retain(|package| base.iter().all(|known| known.name != package.name));
            packages.sort_by(|a, b| a.name.cmp(&b.name));
            for package in &mut packages {
                let subdir = package.url.rsplit('/').nth(1).unwrap_or_default();
                package.url = format!("{CONDA_MIRROR}/{subdir}/{}", get_url_file_name(&package.url));
            }
            if name == BOOTSTRAP {
                hash_trees(&mut packages, scratch)?;
            }
            sets.entry(name).and_modify(|set| set.packages = packages);
        }
        Ok(())
    }
}

fn hash_trees(packages: &mut [Package], scratch: &Utf8Path) -> Result<()> {
    let nix = Nix::detect()?;
    let files: Vec<Utf8PathBuf> = clients::download_conda_packages(&Vec::from_iter(packages.iter()), scratch)?;
    for (package, file) in packages.iter_mut().zip(files) {
        package.tree = Some(nix.hash_tree(&unpack_archive(&file, scratch, &package.name)?)?);
    }
    Ok(())
}
