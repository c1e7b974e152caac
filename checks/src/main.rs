//! Static checks of a bundle's files.

mod instructions;
mod linkage;

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use clap::Parser;
use oldiron_formats::manifest::{self, Manifest};

#[derive(Parser)]
enum Check {
    /// Check that every library is in the bundle or in glibc, and that no symbol needs a newer glibc than the plan's
    Linkage {
        /// The bundle's directory
        bundle: Utf8PathBuf,
    },
    /// Check that no file contains a Nix store path
    StoreReferences {
        /// The bundle's directory
        bundle: Utf8PathBuf,
    },
    /// Check that no code uses an instruction that the host's CPU does not support, except after a CPUID test
    Instructions {
        /// The bundle's directory
        bundle: Utf8PathBuf,
        /// Directories with unstripped copies of the bundle's files
        symbols: Vec<Utf8PathBuf>,
        /// A static library whose functions all select their code by CPUID
        #[arg(long)]
        dispatching: Vec<Utf8PathBuf>,
        /// A file that lists other functions that run only after a CPUID test
        #[arg(long)]
        guarded: Option<Utf8PathBuf>,
    },
}

/// Returns one file's problems, given its path in the bundle and its contents.
type Inspector<'a> = &'a dyn Fn(&Manifest, &Utf8Path, &[u8]) -> Result<Vec<String>>;

fn inspect_files(bundle: &Utf8Path, inspect: Inspector<'_>) -> Result<bool> {
    let manifest = Manifest::read(bundle)?;
    let mut problem_count = 0;
    for path in manifest.files.keys().map(Utf8PathBuf::as_path).chain([manifest::FILE.into()]) {
        let problems =
            fs::read(bundle.join(path)).map_err(Into::into).and_then(|bytes| inspect(&manifest, path, &bytes));
        for problem in problems.with_context(|| format!("cannot inspect {path}"))? {
            println!("{path}: {problem}");
            problem_count += 1;
        }
    }
    println!("{} files, {problem_count} problems", manifest.files.len());
    Ok(problem_count == 0)
}

fn find_store_references(bytes: &[u8]) -> Vec<String> {
    let format_reference =
        |offset: usize| format!("refers to {}", bytes[offset..bytes.len().min(offset + 64)].escape_ascii());
    memchr::memmem::find(bytes, b"/nix/store/").map(format_reference).into_iter().collect()
}

fn main() -> Result<ExitCode> {
    let passed = match Check::parse() {
        Check::Linkage { bundle } => inspect_files(&bundle, &linkage::find_problems)?,
        Check::StoreReferences { bundle } => inspect_files(&bundle, &|_, _, bytes| Ok(find_store_references(bytes)))?,
        Check::Instructions { bundle, symbols, dispatching, guarded } => {
            let guarded = guarded.map(fs::read_to_string).transpose()?.unwrap_or_default();
            let scanner = instructions::Scanner::new(symbols, &dispatching, guarded)?;
            inspect_files(&bundle, &|manifest, path, bytes| scanner.find_problems(&manifest.plan, path, bytes))?
        }
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
