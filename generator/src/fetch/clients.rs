//! Downloads through the package clients that this machine is set up with, so its mirrors apply.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use walkdir::WalkDir;

use crate::files::{list_directory, remove_path, unpack_archive};
use crate::lock::{Package, Sdist, get_url_file_name};
use crate::process::{capture_stdout, is_installed};

fn find_file(directory: &Utf8Path, name: &str) -> Result<Utf8PathBuf> {
    let mut entries = WalkDir::new(directory).max_depth(5).into_iter().flatten();
    let found =
        entries.find(|entry| entry.file_name() == name).with_context(|| format!("{name} was not downloaded"))?;
    Ok(found.into_path().try_into()?)
}

fn create_conda_command(scratch: &Utf8Path) -> Result<Command> {
    let client = ["micromamba", "mamba", "conda"].into_iter().find(|client| is_installed(client));
    let mut command = Command::new(client.context("none of micromamba, mamba and conda is installed")?);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    command.arg(scratch.join("conda-prefix")).env("CONDA_PKGS_DIRS", scratch.join("conda"));
    // The oldest glibc that a bundle runs on, whatever this machine has.
    command.env("CONDA_OVERRIDE_GLIBC", "2.28").env("CONDA_SUBDIR", "linux-64");
    Ok(command)
}

pub fn solve_conda_specs(specs: &[String], skip_dependencies: bool, scratch: &Utf8Path) -> Result<Vec<Package>> {
    let mut command = create_conda_command(scratch)?;
    command.args(["--dry-run", "--json"]).args(skip_dependencies.then_some("--no-deps")).args(specs);
    let mut solution: Value = serde_json::from_str(&capture_stdout(&mut command)?)?;
    serde_json::from_value(solution["actions"]["LINK"].take()).context("solving needs micromamba or mamba")
}

/// Returns the files in the order of `packages`, which must belong to one set.
pub fn download_conda_packages(packages: &[&Package], scratch: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    capture_stdout(
        create_conda_command(scratch)?
            .args(["--download-only", "--no-deps"])
            .args(packages.iter().map(|it| it.to_exact_spec())),
    )?;
    packages.iter().map(|package| find_file(&scratch.join("conda"), get_url_file_name(&package.url))).collect()
}

/// Upstream's tarball, from the source package in a suite of the machine's Debian mirror.
pub fn download_debian_mesa(suite: &str, version: &str, scratch: &Utf8Path) -> Result<Utf8PathBuf> {
    let sources =
        capture_stdout(Command::new("apt-get").args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"]))?;
    let mirror = sources
        .lines()
        .find(|uri| uri.trim_end_matches('/').ends_with("/debian"))
        .context("apt has no Debian mirror")?;
    let directory = scratch.join(format!("apt-{suite}"));
    fs::create_dir_all(directory.join("partial"))?;
    let keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
    fs::write(directory.join("sources.list"), format!("deb-src [signed-by={keyring}] {mirror} {suite} main\n"))?;
    // Private package lists, so that the system's are not modified.
    let create_apt_command = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(&directory).arg("-oDir::Etc::SourceParts=-").arg(format!("-oDir::Cache={directory}"));
        command
            .arg(format!("-oDir::Etc::SourceList={directory}/sources.list"))
            .arg(format!("-oDir::State::Lists={directory}/lists"));
        command
    };
    fs::create_dir_all(directory.join("lists/partial"))?;
    capture_stdout(create_apt_command("apt-get").arg("update"))?;
    let listing = capture_stdout(create_apt_command("apt-cache").args(["showsrc", "mesa"]))?;
    let mut versions = listing.lines().filter_map(|line| line.strip_prefix("Version: "));
    let debian_version = versions
        .find(|it| it.starts_with(&format!("{version}-")))
        .with_context(|| format!("{suite} has no Mesa {version}"))?;
    capture_stdout(create_apt_command("apt-get").args([
        "source",
        "--download-only",
        &format!("mesa={debian_version}"),
    ]))?;
    find_file(&directory, &format!("mesa_{version}.orig.tar.xz"))
}

/// Returns the unpacked subdirectory that the lock names.
pub fn download_sdist(sdist: &Sdist, scratch: &Utf8Path) -> Result<Utf8PathBuf> {
    let (downloads, requirement) = (scratch.join("pip"), format!("{}=={}", sdist.package, sdist.version));
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", &sdist.package, &requirement]);
    capture_stdout(pip.arg("--dest").arg(&downloads))?;
    let archive = list_directory(&downloads)?.pop().context("pip saved nothing")?;
    let directory = unpack_archive(&archive, scratch, "sdist")?.join(&sdist.subdirectory);
    // A submodule's link to its repository is not part of the commit.
    remove_path(&directory.join(".git"))?;
    Ok(directory)
}

/// A crate that Cargo has downloaded already.
pub fn find_cached_crate(name: &str) -> Result<Utf8PathBuf> {
    let home = env::var_os("CARGO_HOME")
        .map(Into::into)
        .or_else(|| Some(oldiron_util::home::get_home_directory()?.join(".cargo")));
    let registries = list_directory(
        &Utf8PathBuf::try_from(home.context("neither CARGO_HOME nor HOME is set")?)?.join("registry/cache"),
    )?;
    registries
        .into_iter()
        .map(|registry| registry.join(name))
        .find(|file| file.exists())
        .context("Cargo has not downloaded it")
}

pub fn get_npm_registry() -> Option<String> {
    capture_stdout(Command::new("npm").args(["config", "get", "registry"])).ok()
}
