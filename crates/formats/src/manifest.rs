//! A bundle's `manifest.json`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use digest_io::IoWrapper;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::parse_versioned;
use crate::plan::RunPlan;

pub const FILE: &str = "manifest.json";
/// Version 1 also held the plan of the build, which nothing reads.
const VERSION: u32 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    /// Changes with the plan or any file.
    pub id: String,
    pub plan: RunPlan,
    /// The SHA-256 of every file but this one.
    pub files: BTreeMap<Utf8PathBuf, String>,
}

pub fn hash_file(file: impl AsRef<Path>) -> io::Result<String> {
    hash_stream(File::open(file)?)
}

pub fn hash_stream(mut stream: impl io::Read) -> io::Result<String> {
    let mut hasher = IoWrapper(Sha256::new());
    io::copy(&mut stream, &mut hasher)?;
    Ok(hex::encode(hasher.0.finalize()))
}

impl Manifest {
    pub fn from_directory(bundle: &Utf8Path, plan: RunPlan) -> Result<Self> {
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(bundle) {
            let entry = entry?;
            let name = Utf8PathBuf::try_from(entry.path().strip_prefix(bundle)?.to_owned())?;
            if !entry.file_type().is_dir() && name != FILE {
                files.insert(name, hash_file(entry.path())?);
            }
        }
        let id = hex::encode(&Sha256::digest(serde_json::to_vec(&(&plan, &files))?)[..8]);
        Ok(Self { version: VERSION, id, plan, files })
    }

    pub fn read(bundle: impl AsRef<Path>) -> Result<Self> {
        let path = bundle.as_ref().join(FILE);
        let read = || parse_versioned(&fs::read(&path)?, VERSION);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Describes each file that is missing or whose hash differs.
    pub fn find_damaged_files(&self, bundle: impl AsRef<Path>) -> Vec<String> {
        let problem = |(name, hash): (&Utf8PathBuf, &String)| match hash_file(bundle.as_ref().join(name)) {
            Ok(actual) if actual == *hash => None,
            Ok(_) => Some(format!("{name} has changed")),
            Err(error) => Some(format!("{name}: {error}")),
        };
        self.files.iter().filter_map(problem).collect()
    }
}
