//! The target's half of `oldiron deploy`: switches a deployment from one bundle to another.
//!
//! A deployment is a directory with `releases/ID-XXXXXX/`, and the links `current` and `previous`. Every
//! step that can fail a switch precedes it. Only cleanup follows, which the next switch resumes if it is interrupted.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use oldiron_formats::manifest::Manifest;
use oldiron_formats::migrate_user_files::{finish_pending_removals, move_user_files, remove_bundle};

use crate::commands::service;
use crate::state::bundle::Bundle;
use crate::verify::check;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Install {
    /// Check this bundle, and make it current
    New,
    /// Go back to the previous bundle
    Previous,
}

impl Install {
    pub fn run(self) -> Result<()> {
        // Does not read the manifest, because a rollback must work when that is corrupt.
        let program = env::current_exe()?;
        let releases = program.ancestors().nth(3).filter(|directory| directory.ends_with("releases"));
        let deployment = Deployment::lock(releases.context("this bundle was not deployed")?)?;
        let replaced = deployment.resolve_link("current")?;
        match self {
            Self::New => deployment.install(&Bundle::find()?)?,
            Self::Previous => deployment.roll_back()?,
        }
        let warn = |error| eprintln!("oldiron: the bundle is in use, but {error:#}");
        deployment.clean_up(replaced.as_deref()).unwrap_or_else(warn);
        // Only now are the user's models in the bundle that the service starts from.
        if deployment.resolve_link("current")? != replaced {
            service::restart_after_switch(&deployment.releases.with_file_name("current")).unwrap_or_else(warn);
        }
        Ok(())
    }
}

/// The manifest of a bundle whose files all match it.
fn read_verified_manifest(release: &Path) -> Result<Manifest> {
    let manifest = Manifest::read(release)?;
    let damage = manifest.find_damaged_files(release);
    ensure!(damage.is_empty(), "{}", damage.join("; "));
    Ok(manifest)
}

/// Whether `directory` has a name that `oldiron deploy` generates.
fn is_release(directory: &Path) -> bool {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let is_id = |id: &str| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.split_once('-').is_some_and(|(id, random)| is_id(id) && random.len() == 6) && !directory.is_symlink()
}

/// Whether a process has its executable or its working directory in `release`, as a deployment does while it unpacks.
fn is_in_use(release: &Path) -> bool {
    let engine_path = format!("{}/", release.display());
    fs::read_dir("/proc").into_iter().flatten().flatten().any(|process| {
        let points_into_release =
            |link: &str| fs::read_link(process.path().join(link)).is_ok_and(|it| it.starts_with(release));
        // Of another user's process, only the command line can be read.
        let command_line = fs::read(process.path().join("cmdline")).unwrap_or_default();
        points_into_release("exe")
            || points_into_release("cwd")
            || String::from_utf8_lossy(&command_line).contains(&engine_path)
    })
}

struct Deployment<'a> {
    releases: &'a Path,
    /// `releases`, open and locked.
    lock: File,
}

impl<'a> Deployment<'a> {
    fn lock(releases: &'a Path) -> Result<Self> {
        let lock = File::open(releases)?;
        lock.lock()?;
        Ok(Self { releases, lock })
    }

    fn resolve_link(&self, name: &str) -> Result<Option<PathBuf>> {
        let link = self.releases.with_file_name(name);
        ensure!(
            link.is_symlink() || !link.exists(),
            "{} is not a link that a deployment made: move it away",
            link.display()
        );
        Ok(link.canonicalize().ok())
    }

    /// Creates both links before renaming either, because creating one can fail on a full disk.
    fn switch(&self, current: &Path, previous: Option<&Path>) -> Result<()> {
        let directory = self.releases.parent().context("the releases directory has no parent")?;
        let links = [("current", Some(current)), ("previous", previous)];
        let links = links.into_iter().filter_map(|(name, release)| Some((directory.join(name), release?)));
        for (link, release) in links.clone() {
            let staged_link = link.with_extension("new");
            let _ = fs::remove_file(&staged_link);
            symlink(release.strip_prefix(directory).unwrap_or(release), &staged_link)
                .with_context(|| format!("cannot create {}", staged_link.display()))?;
        }
        // A system crash must not leave a link to files that were never written to the disk.
        rustix::fs::syncfs(&self.lock).context("cannot write the bundle to the disk")?;
        for (link, _) in links {
            fs::rename(link.with_extension("new"), &link)
                .with_context(|| format!("cannot replace {}", link.display()))?;
        }
        Ok(File::open(directory)?.sync_all()?)
    }

    fn install(&self, bundle: &Bundle) -> Result<()> {
        let (current, previous) = (self.resolve_link("current")?, self.resolve_link("previous")?);
        if !check::run_with_defaults(bundle, true)?.passed {
            bail!("the new bundle failed its check, so the one in use stays");
        }
        match current.as_deref().map(read_verified_manifest) {
            Some(Ok(manifest)) if manifest.id == bundle.manifest.id => {
                eprintln!("oldiron: this bundle is already in use");
                Ok(())
            }
            // A corrupt bundle must not become the rollback target.
            Some(Err(_)) if previous.is_some() => self.switch(&bundle.root, None),
            _ => self.switch(&bundle.root, current.as_deref()),
        }
    }

    /// Needs no GPU, which may be what is broken.
    fn roll_back(&self) -> Result<()> {
        let previous = self.resolve_link("previous")?.context("there is no previous bundle")?;
        read_verified_manifest(&previous).context("the previous bundle is damaged, so the one in use stays")?;
        self.switch(&previous, self.resolve_link("current")?.as_deref())
    }

    /// Moves the user's files to the current bundle, and deletes the unused releases.
    fn clean_up(&self, replaced: Option<&Path>) -> Result<()> {
        let (current, previous) =
            (self.resolve_link("current")?.context("no bundle is current")?, self.resolve_link("previous")?);
        finish_pending_removals(self.releases)?;
        let mut others = fs::read_dir(self.releases)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        others.retain(|directory| is_release(directory) && *directory != current);
        // In a name conflict, the file from the replaced release keeps its name.
        others.sort_by_key(|release| Some(release.as_path()) != replaced);
        for release in others {
            if Some(&release) != previous.as_ref() && !is_in_use(&release) {
                remove_bundle(&release, &current)?;
            } else if Some(&release) == previous.as_ref() || Some(release.as_path()) == replaced {
                move_user_files(&release, &current)?;
            }
        }
        Ok(())
    }
}
