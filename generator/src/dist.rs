//! Installs a built bundle in the output directory. The previous one stays until the copy is complete.

use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use oldiron_formats::manifest::Manifest;
use oldiron_formats::migrate_user_files::{finish_pending_removals, remove_bundle};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::files::copy_tree;

/// Holds incomplete copies, and is removed on drop.
struct StagingDirectory(Utf8PathBuf);

impl StagingDirectory {
    fn new(directory: Utf8PathBuf) -> Result<Self> {
        // A run that was killed may have left one.
        drop(Self(directory.clone()));
        fs::create_dir(&directory)?;
        Ok(Self(directory))
    }
}

impl Drop for StagingDirectory {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// A replaced bundle stays under `replaced_prefix` until the user's files have been migrated out of it.
fn retire_replaced_bundles(output_directory: &Utf8Path, replaced_prefix: &str, directory: &Utf8Path) -> Result<()> {
    finish_pending_removals(output_directory.as_ref())?;
    for entry in output_directory.read_dir_utf8()?.collect::<Result<Vec<_>, _>>()? {
        if entry.file_name().starts_with(replaced_prefix) {
            remove_bundle(entry.path().as_ref(), directory.as_ref())?;
        }
    }
    Ok(())
}

pub fn publish(bundle: &Utf8Path, tarball: &Utf8Path, directory: &Utf8Path) -> Result<()> {
    let (output_directory, name) =
        directory.parent().zip(directory.file_name()).context("the bundle's path has no final component")?;
    fs::create_dir_all(output_directory)?;
    let lock = File::open(output_directory)?;
    lock.lock()?;
    let is_bundle = Manifest::read(directory).is_ok() || directory.join("bin/ironctl").exists();
    let is_absent_or_empty = !directory.exists() || directory.read_dir()?.next().is_none();
    ensure!(is_bundle || is_absent_or_empty, "it exists, and is not a bundle: move it away");

    let replaced_prefix = format!(".{name}.spare");
    let installed = Manifest::read(directory).ok();
    if installed.is_some() {
        // Before copying, to free disk space.
        retire_replaced_bundles(output_directory, &replaced_prefix, directory)?;
    }
    let staging = StagingDirectory::new(output_directory.join(format!(".{name}.staging")))?;
    copy_tree(tarball, &staging.0.join("tarball"))?;
    let built = Manifest::read(bundle)?;
    if installed.is_none_or(|installed| installed.id != built.id || !installed.find_damaged_files(directory).is_empty())
    {
        copy_tree(bundle, &staging.0.join("bundle"))?;
        let replaced = tempfile::Builder::new().prefix(&replaced_prefix).tempdir_in(output_directory)?.keep();
        fs::rename(staging.0.join("bundle"), &replaced)?;
        let flags = if directory.exists() { RenameFlags::EXCHANGE } else { RenameFlags::empty() };
        renameat_with(CWD, &replaced, CWD, directory.as_std_path(), flags)?;
    }
    fs::rename(staging.0.join("tarball"), format!("{directory}.tar.xz"))?;
    retire_replaced_bundles(output_directory, &replaced_prefix, directory)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED_MANIFEST: &str = include_str!("../../tests/released/0.1.0/manifest.json");

    struct Fixture {
        _guard: tempfile::TempDir,
        root: Utf8PathBuf,
    }

    impl Fixture {
        fn new() -> Self {
            let guard = tempfile::tempdir().unwrap();
            Self { root: Utf8PathBuf::try_from(guard.path().to_owned()).unwrap(), _guard: guard }
        }

        fn write(&self, name: &str, contents: &str) {
            fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
            fs::write(self.root.join(name), contents).unwrap();
        }

        fn read(&self, name: &str) -> String {
            fs::read_to_string(self.root.join(name)).unwrap()
        }

        fn publish(&self, release: &str, tarball: &str) -> Result<()> {
            let bundle = self.root.join(release);
            self.write(&format!("{release}/bin/ironctl"), release);
            self.write("tarball", release);
            let plan = serde_json::from_str::<Manifest>(RELEASED_MANIFEST)?.plan;
            self.write(
                &format!("{release}/manifest.json"),
                &serde_json::to_string(&Manifest::from_directory(&bundle, plan)?)?,
            );
            publish(&bundle, &self.root.join(tarball), &self.root.join("dist/ps4"))
        }

        fn assert_contains_only(&self, release: &str) {
            assert_eq!(self.read("dist/ps4/bin/ironctl"), release);
            assert_eq!(self.root.join("dist").read_dir().unwrap().count(), 2);
        }
    }

    #[test]
    fn a_failed_copy_leaves_no_temporary_files() {
        let fixture = Fixture::new();
        fixture.publish("first", "tarball").unwrap();
        fixture.publish("second", "unreadable").unwrap_err();
        fixture.assert_contains_only("first");
    }

    #[test]
    fn user_files_are_migrated_from_a_partly_deleted_or_damaged_bundle() {
        let fixture = Fixture::new();
        fixture.write("dist/.ps4.spare/bin/ironctl", "old");
        fixture.write("dist/.ps4.spare/a.gguf", "mine");
        fixture.publish("first", "tarball").unwrap();
        fixture.assert_contains_only("first");
        fixture.write("dist/ps4/manifest.json", "");
        fixture.publish("second", "tarball").unwrap();
        fixture.assert_contains_only("second");
        assert_eq!(fixture.read("dist/ps4/a.gguf"), "mine");
    }

    #[test]
    fn a_user_file_that_collides_with_a_bundle_file_is_renamed() {
        let fixture = Fixture::new();
        fixture.publish("first", "tarball").unwrap();
        fixture.write("dist/ps4/bin/tool", "mine");
        fixture.write("second/bin/tool", "theirs");
        fixture.publish("second", "tarball").unwrap();
        assert_eq!([fixture.read("dist/ps4/bin/tool"), fixture.read("dist/ps4/bin/tool.kept")], ["theirs", "mine"]);
    }

    #[test]
    fn a_directory_that_is_not_a_bundle_is_not_replaced() {
        let fixture = Fixture::new();
        fixture.write("dist/ps4/notes", "mine");
        assert!(fixture.publish("first", "tarball").unwrap_err().to_string().contains("not a bundle"));
        assert_eq!(fixture.read("dist/ps4/notes"), "mine");
    }
}
