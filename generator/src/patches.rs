//! Reads `patches/NAME/`: its `patch.yaml`, and the diff for each upstream version.

use std::fs;

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use oldiron_hardware::condition::{BuildContext, Condition};
use oldiron_hardware::gpu;
use oldiron_util::yaml;
use serde::Deserialize;

use crate::files::list_directory;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PatchTarget {
    Mesa,
    LlamaCpp,
    Simulator,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    #[serde(skip)]
    pub name: String,
    #[serde(rename = "why")]
    pub description: String,
    pub source: PatchTarget,
    /// The hosts that have the bug that it fixes. If None, it applies to every host.
    pub fixes: Option<Condition>,
    /// The versions that `patch.diff` fits. Any other diff is named after the series that it fits.
    #[serde(rename = "fits")]
    shared_diff_versions: Option<Condition>,
    #[serde(skip)]
    diffs: Vec<String>,
    /// Set for a patch from `--patch`.
    #[serde(skip)]
    pub external_directory: Option<Utf8PathBuf>,
}

const SHARED_DIFF: &str = "patch.diff";

/// `25.2` for `25.2.6`. A commit is a series of its own.
fn get_series(version: &str) -> &str {
    version.match_indices('.').nth(1).map_or(version, |(second_dot, _)| &version[..second_dot])
}

impl PatchTarget {
    /// The key of a host file that chooses its version.
    pub fn get_host_file_key(self) -> &'static str {
        if self == Self::LlamaCpp { "llama-cpp" } else { "mesa" }
    }
}

impl Patch {
    /// The diff's path within `patches/`, or why none applies.
    pub fn select_diff(&self, context: BuildContext<'_>) -> Result<String, String> {
        let (upstream, version) = match self.source {
            PatchTarget::LlamaCpp => ("llama.cpp", context.llama_cpp),
            PatchTarget::Mesa | PatchTarget::Simulator => ("Mesa", context.mesa.0.as_str()),
        };
        let series_diff = format!("{}.diff", get_series(version));
        let file = match &self.shared_diff_versions {
            _ if self.diffs.contains(&series_diff) => &series_diff,
            Some(shared_diff_versions) => shared_diff_versions.evaluate(context).map(|()| SHARED_DIFF)?,
            None if self.diffs.iter().any(|diff| diff == SHARED_DIFF) => SHARED_DIFF,
            None => return Err(format!("it has no diff for {upstream} {}", get_series(version))),
        };
        Ok(format!("{}/{file}", self.name))
    }
}

fn read_patch(directory: &Utf8Path, is_external: bool) -> Result<Patch> {
    let read = || -> Result<Patch> {
        let patch: Patch = yaml::parse(&fs::read_to_string(directory.join("patch.yaml"))?)?;
        // A misspelt chip would silently never match.
        for chip in patch.fixes.iter().flat_map(|fixes| &fixes.chips) {
            let name = &gpu::find_gpu(chip)?.name;
            ensure!(name == chip, "write `{name}` for `{chip}`");
        }
        let files = list_directory(directory)?.into_iter().filter(|file| file.extension() == Some("diff"));
        let diffs = Vec::from_iter(files.filter_map(|file| file.file_name().map(String::from)));
        ensure!(!diffs.is_empty(), "the directory has no diff, such as {SHARED_DIFF}");
        // An external patch needs no `fits`: it targets the versions that its user builds.
        ensure!(
            patch.shared_diff_versions.is_some() == diffs.iter().any(|diff| diff == SHARED_DIFF)
                || is_external && patch.shared_diff_versions.is_none(),
            "`fits` says which versions {SHARED_DIFF} fits, so give both or neither"
        );
        let external_directory = is_external.then(|| directory.to_owned());
        Ok(Patch { name: directory.file_name().unwrap_or_default().into(), diffs, external_directory, ..patch })
    };
    read().with_context(|| format!("cannot read {directory}/patch.yaml"))
}

pub fn read_all(root: &Utf8Path) -> Result<Vec<Patch>> {
    let directories = list_directory(&root.join("patches"))?.into_iter().filter(|directory| directory.is_dir());
    directories.map(|directory| read_patch(&directory, false)).collect()
}

/// Appends an external patch, which is applied after those already in `patches`.
pub fn add_external(patches: &mut Vec<Patch>, directory: &Utf8Path) -> Result<()> {
    ensure!(
        directory.is_dir(),
        "{directory} is not a directory: a patch is one with patch.yaml and {SHARED_DIFF} in it"
    );
    let patch = read_patch(&directory.canonicalize_utf8()?, true)?;
    let name = &patch.name;
    let is_valid_name = !name.starts_with('.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
    ensure!(is_valid_name, "{directory}: a patch is named after its directory: use ASCII letters, digits and dashes");
    ensure!(patches.iter().all(|other| other.name != *name), "{directory}: another patch is named {name}");
    patches.push(patch);
    Ok(())
}
