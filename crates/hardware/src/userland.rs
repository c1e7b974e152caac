//! Distributions and their C libraries, looked up by name or detected on a machine.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use oldiron_util::names;
use serde::Deserialize;

use crate::version::Version;
use crate::{catalog, machine};

pub static USERLANDS: LazyLock<Vec<Userland>> =
    LazyLock::new(|| catalog::load(include_str!("../catalog/userlands.yaml")));

/// Distributions that have musl instead of glibc.
const MUSL_DISTRIBUTIONS: [&str; 4] = ["alpine", "postmarketos", "chimera", "openwrt"];
const LIBRARY_DIRECTORIES: [&str; 6] =
    ["lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu", "lib64", "usr/lib64", "lib", "usr/lib"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Userland {
    pub name: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    pub glibc: Version,
}

fn find_by_exact_name(name: &str) -> Option<&'static Userland> {
    USERLANDS.iter().find(|it| it.aliases.iter().chain([&it.name]).any(|known| names::are_equivalent(known, name)))
}

/// `other`: any distribution with the oldest glibc that a bundle runs on.
fn get_generic_userland() -> &'static Userland {
    find_by_exact_name("other").expect("the catalog has the userland `other`")
}

/// Also accepts `Ubuntu 24.04.1 LTS`, `Debian 12.5` and `Ubuntu noble`.
pub fn find_userland(input: &str) -> Result<&'static Userland> {
    let lower = input.to_lowercase();
    let trimmed = lower.trim().trim_end_matches("lts");
    ensure!(
        !MUSL_DISTRIBUTIONS.iter().any(|name| trimmed.starts_with(name)),
        "{input} has musl, and a bundle needs glibc"
    );
    let without_point_release = trimmed.rsplit_once('.').map_or(trimmed, |(release, _)| release);
    let code_name = trimmed.trim_start_matches("ubuntu").trim_start_matches("debian");
    [trimmed, without_point_release, code_name].into_iter().find_map(find_by_exact_name).ok_or_else(|| {
        let usable = USERLANDS.iter().filter(|it| it.glibc >= get_generic_userland().glibc);
        let message = names::format_unknown("userland", input, &Vec::from_iter(usable.map(|it| it.name.as_str())));
        anyhow!(
            "{message}\n  Write `other` for any distribution where `ldd --version` says {} or newer.",
            get_generic_userland().glibc
        )
    })
}

enum Libc {
    Glibc(Version),
    Musl,
}

/// The version in the banner that glibc prints when it is run.
fn read_glibc_version(library: &Path) -> Option<Version> {
    let bytes = fs::read(library).ok()?;
    let marker = b" release version ";
    let version = &bytes[bytes.windows(marker.len()).position(|window| window == marker)? + marker.len()..];
    let version = version.split(|byte| !byte.is_ascii_digit() && *byte != b'.').next()?;
    Some(Version::new(str::from_utf8(version).ok()?.trim_end_matches('.')))
}

/// A machine's distribution and C library.
pub struct SystemInfo {
    /// From os-release. A derivative counts as the distribution that it names as its base.
    pub userland: Option<&'static Userland>,
    /// The library that is installed, or else the one that the distribution comes with.
    libc: Option<Libc>,
}

impl SystemInfo {
    pub fn read(root: &Path) -> Self {
        let release =
            ["etc", "usr/lib"].iter().find_map(|it| machine::read_key_values(&root.join(it).join("os-release")).ok());
        let get_field = |key: &str| release.as_ref().and_then(|fields| fields.get(key)).cloned().unwrap_or_default();
        let (id, bases) = (get_field("ID"), get_field("ID_LIKE"));
        let version = get_field("VERSION_ID");
        let major = version.split('.').next().unwrap_or_default();
        let list_candidate_names = |id: &str| [format!("{id}-{version}"), format!("{id}-{major}"), id.into()];
        let names =
            list_candidate_names(&id).into_iter().chain([get_field("UBUNTU_CODENAME"), get_field("VERSION_CODENAME")]);
        let known = names
            .chain(bases.split_whitespace().flat_map(list_candidate_names))
            .find_map(|name| find_by_exact_name(&name));

        let installed = LIBRARY_DIRECTORIES
            .iter()
            .find_map(|directory| read_glibc_version(&root.join(directory).join("libc.so.6")));
        let has_musl = root.join("lib/ld-musl-x86_64.so.1").symlink_metadata().is_ok()
            || bases.split_whitespace().chain([id.as_str()]).any(|name| MUSL_DISTRIBUTIONS.contains(&name));
        let libc = match installed {
            None if has_musl => Some(Libc::Musl),
            _ => installed.or_else(|| known.map(|it| it.glibc.clone())).map(Libc::Glibc),
        };
        Self { userland: release.is_some().then(|| known.unwrap_or_else(get_generic_userland)), libc }
    }

    /// Why programs that need glibc `required` cannot run on this system.
    pub fn find_libc_problem(&self, required: &Version) -> Option<String> {
        match self.libc.as_ref()? {
            Libc::Musl => Some(format!("this system has musl, and a bundle needs glibc {required}")),
            Libc::Glibc(found) => {
                (found < required).then(|| format!("this system has glibc {found}, and a bundle needs {required}"))
            }
        }
    }

    /// The `userland` of a host file. Fails if no bundle can run on this system.
    pub fn select_userland(&self) -> Result<&'static Userland> {
        if let Some(reason) = self.find_libc_problem(&get_generic_userland().glibc) {
            return Err(anyhow!("{reason}: upgrade it, or run the bundle in a container of another distribution"));
        }
        let userland = self
            .userland
            .context("cannot detect the distribution without etc/os-release: specify it with --userland")?;
        // Some old distributions, such as HiveOS, can be given a newer glibc.
        Ok(if userland.glibc < get_generic_userland().glibc { get_generic_userland() } else { userland })
    }
}
