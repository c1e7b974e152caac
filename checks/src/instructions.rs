//! Finds instructions that the host's CPU does not support. Running under an emulator would miss unexecuted code, and
//! QEMU 7.2 executes BMI2 even for a CPU model without it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use goblin::archive::Archive;
use goblin::elf::header::ELFMAG;
use goblin::elf::sym::STT_NOTYPE;
use goblin::elf::{Elf, Sym};
use iced_x86::{CpuidFeature, Decoder, DecoderOptions, Mnemonic};
use oldiron_formats::plan::RunPlan;

/// Returns the feature's flag in /proc/cpuinfo, or None if every x86-64 CPU supports or ignores it.
fn get_cpuinfo_flag(feature: CpuidFeature) -> Option<String> {
    use CpuidFeature::*;
    let name = match feature {
        INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | CMOV | CX8 | CPUID | FPU | FPU287 | FPU387
        | FXSR | MMX | SSE | SSE2 | CLFSH | TSC | SYSCALL | PAUSE | MULTIBYTENOP | CET_IBT => return None,
        SSE3 => "pni",
        LZCNT => "abm",
        AVX512_VBMI => "avx512vbmi",
        AVX512_IFMA => "avx512ifma",
        other => return Some(format!("{other:?}").to_lowercase()),
    };
    Some(name.into())
}

/// These execute on every CPU: `tzcnt` as `bsf`, which compilers rely on, and the others as no-ops.
fn is_backward_compatible(mnemonic: Mnemonic) -> bool {
    matches!(mnemonic, Mnemonic::Tzcnt | Mnemonic::Rdsspq | Mnemonic::Prefetchw)
}

fn list_functions<'a>(elf: &'a Elf<'_>) -> impl Iterator<Item = (Sym, &'a str)> {
    // Hand-written assembly often leaves its symbols without a type.
    let is_code = |symbol: &Sym| symbol.is_function() || symbol.st_type() == STT_NOTYPE && symbol.st_name != 0;
    let with_name =
        |table: &'a goblin::strtab::Strtab<'_>| move |symbol: Sym| Some((symbol, table.get_at(symbol.st_name)?));
    let symbols = elf
        .syms
        .iter()
        .filter_map(with_name(&elf.strtab))
        .chain(elf.dynsyms.iter().filter_map(with_name(&elf.dynstrtab)));
    symbols.filter(move |(symbol, _)| is_code(symbol) && symbol.st_shndx != 0)
}

fn find_text_section<'a>(elf: &Elf<'_>, bytes: &'a [u8]) -> Option<(u64, &'a [u8])> {
    let section = elf.section_headers.iter().find(|header| elf.shdr_strtab.get_at(header.sh_name) == Some(".text"))?;
    Some((section.sh_addr, bytes.get(section.file_range()?)?))
}

pub struct Scanner {
    symbol_directories: Vec<Utf8PathBuf>,
    cpuid_dispatched_functions: HashSet<String>,
    guard_rules: String,
}

impl Scanner {
    pub fn new(symbol_directories: Vec<Utf8PathBuf>, archives: &[Utf8PathBuf], guard_rules: String) -> Result<Self> {
        let mut cpuid_dispatched_functions = HashSet::new();
        for path in archives {
            let bytes = fs::read(path).with_context(|| format!("cannot read {path}"))?;
            let archive = Archive::parse(&bytes)?;
            for member in archive.members() {
                let object = Elf::parse(archive.extract(member, &bytes)?)?;
                cpuid_dispatched_functions.extend(list_functions(&object).map(|(_, name)| name.to_owned()));
            }
        }
        Ok(Self { symbol_directories, cpuid_dispatched_functions, guard_rules })
    }

    fn is_guarded(&self, file: &Utf8Path, function: &str, feature: &str) -> bool {
        let matches = |word: &str| match word.strip_prefix('+') {
            Some(rule_feature) => rule_feature == feature,
            None => word == file || function.contains(word),
        };
        let mut rules = self.guard_rules.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        self.cpuid_dispatched_functions.contains(function) || rules.any(|rule| rule.split(' ').all(matches))
    }

    /// Returns the unstripped copy of the file, identified by an identical `.find_text_section` section.
    fn read_unstripped(&self, name: &Utf8Path, code: &[u8]) -> Option<Vec<u8>> {
        let file = if name.starts_with("bin") { "ironctl" } else { name.file_name()? };
        let mut candidates = self.symbol_directories.iter().filter_map(|directory| fs::read(directory.join(file)).ok());
        candidates.find(|candidate| {
            Elf::parse(candidate)
                .ok()
                .and_then(|elf| find_text_section(&elf, candidate))
                .is_some_and(|(_, candidate_code)| candidate_code == code)
        })
    }

    pub fn find_problems(&self, plan: &RunPlan, name: &Utf8Path, bytes: &[u8]) -> Result<Vec<String>> {
        if !bytes.starts_with(ELFMAG) {
            return Ok(Vec::new());
        }
        let Some((_, code)) = find_text_section(&Elf::parse(bytes)?, bytes) else { return Ok(Vec::new()) };
        let unstripped = self.read_unstripped(name, code);
        let source = unstripped.as_deref().unwrap_or(bytes);
        let elf = Elf::parse(source)?;
        let (start, _) = find_text_section(&elf, source).context("the file has no .text section")?;

        // Each function is decoded up to the start of the next, so that no byte is skipped.
        let mut starts = BTreeMap::from([(0, ("(no symbol)", 0))]);
        for (symbol, function) in list_functions(&elf) {
            if let Some(offset) = symbol.st_value.checked_sub(start).filter(|offset| *offset < code.len() as u64) {
                starts.insert(offset as usize, (function, symbol.st_size as usize));
            }
        }
        // The launcher must run on any CPU, so that it can report an unsupported one.
        let allowed = if name.starts_with("bin") { &BTreeSet::new() } else { &plan.cpu.features };
        let ends = starts.keys().skip(1).copied().chain([code.len()]);
        let mut problems = Vec::new();
        for ((offset, (function, size)), end) in starts.iter().zip(ends) {
            let mut unsupported = find_unsupported_features(&code[*offset..end], allowed);
            unsupported.retain(|feature| !self.is_guarded(name, function, feature));
            if !unsupported.is_empty() {
                let preposition = if end - offset > size + 64 { "at or after" } else { "in" };
                problems.push(format!("{} {preposition} {function}", Vec::from_iter(unsupported).join(", ")));
            }
        }
        Ok(problems)
    }
}

fn find_unsupported_features(code: &[u8], allowed: &BTreeSet<String>) -> BTreeSet<String> {
    let mut features = HashSet::new();
    for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
        if !instruction.is_invalid() && !is_backward_compatible(instruction.mnemonic()) {
            features.extend(instruction.cpuid_features());
        }
    }
    features.into_iter().copied().filter_map(get_cpuinfo_flag).filter(|name| !allowed.contains(name)).collect()
}

#[test]
fn distinguishes_bmi2_from_bmi1() {
    let jaguar = oldiron_hardware::cpu::find_cpu("btver2").unwrap().features();
    let (andn, shlx) = ([0xc4, 0xe2, 0x60, 0xf2, 0xc1], [0xc4, 0xe2, 0x71, 0xf7, 0xc3]);
    assert!(find_unsupported_features(&andn, &jaguar).is_empty());
    assert_eq!(Vec::from_iter(find_unsupported_features(&shlx, &jaguar)), ["bmi2"]);
}
