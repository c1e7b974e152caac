//! Checks the dynamic linking requirements of a bundle's ELF files.

use anyhow::Result;
use camino::Utf8Path;
use goblin::elf::Elf;
use goblin::elf::header::ELFMAG;
use oldiron_formats::manifest::Manifest;
use oldiron_hardware::version::Version;

const GLIBC_LIBRARIES: [&str; 8] = [
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "librt.so.1",
    "libpthread.so.0",
    "libutil.so.1",
    "libresolv.so.2",
];
const INTERPRETER: &str = "/lib64/ld-linux-x86-64.so.2";

pub fn find_problems(manifest: &Manifest, path: &Utf8Path, bytes: &[u8]) -> Result<Vec<String>> {
    if !bytes.starts_with(ELFMAG) {
        return Ok(Vec::new());
    }
    let elf = Elf::parse(bytes)?;
    let mut problems = Vec::new();
    if path.starts_with("bin") && (elf.interpreter.is_some() || !elf.libraries.is_empty()) {
        problems.push("is not statically linked".into());
    }
    problems.extend(
        elf.interpreter
            .filter(|interpreter| *interpreter != INTERPRETER)
            .map(|interpreter| format!("has the interpreter {interpreter}")),
    );

    let search_path: Vec<&str> = elf.rpaths.iter().chain(&elf.runpaths).flat_map(|list| list.split(':')).collect();
    problems.extend(
        search_path
            .iter()
            .filter(|directory| !directory.starts_with("$ORIGIN"))
            .map(|directory| format!("has `{directory}` in its library search path")),
    );
    // A library in lib/ without its own RPATH inherits that of the object that loaded it.
    let searches_lib = path.starts_with("lib") || elf.rpaths.contains(&"$ORIGIN/../lib");
    for library in elf.libraries.iter().filter(|library| !GLIBC_LIBRARIES.contains(library)) {
        if !searches_lib || !manifest.files.contains_key(&Utf8Path::new("lib").join(library)) {
            problems.push(format!("needs {library}, which does not resolve to a library in the bundle"));
        }
    }

    let min_glibc_version = &manifest.plan.versions.glibc;
    for verneed in elf.verneed.iter().flat_map(|section| section.iter()) {
        for version in
            verneed.iter().filter_map(|vernaux| elf.dynstrtab.get_at(vernaux.vna_name)?.strip_prefix("GLIBC_"))
        {
            if !version.starts_with(|c: char| c.is_ascii_digit()) || Version::new(version) > *min_glibc_version {
                problems.push(format!("needs GLIBC_{version}, but the plan requires only {min_glibc_version}"));
            }
        }
    }
    Ok(problems)
}
