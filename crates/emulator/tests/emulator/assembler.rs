use std::collections::HashSet;
use std::io::{Seek, Write};
use std::process::Command;

use oldiron_emulator::generation::Generation::{self, *};

pub const GENERATIONS: [Generation; 5] = [Gfx6, Gfx7, Gfx8, Gfx9, Gfx906];

/// LLVM uses the mnemonics of each generation's own manual, and the opcode table uses GFX9's.
fn translate_mnemonic(generation: Generation, line: &str) -> String {
    let has_carry_in = ["addc", "subb"].iter().any(|stem| line.contains(stem));
    match generation {
        Gfx6 | Gfx7 if !has_carry_in => line.replace("_co_u32", "_i32"),
        Gfx6 | Gfx7 => line.replace("_co_u32", "_u32"),
        Gfx8 => ["f16", "u16", "i16"]
            .iter()
            .fold(line.replace("_co_u32", "_u32"), |line, suffix| line.replace(&format!("legacy_{suffix}"), suffix)),
        Gfx9 | Gfx906 => line.into(),
    }
}

/// Returns each line's dwords, or None for a line that LLVM rejects.
pub fn assemble_each(generation: Generation, lines: &[String]) -> Vec<Option<Vec<u32>>> {
    let cpu = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx906"][generation as usize];
    let mut source = tempfile::tempfile().unwrap();
    let text: String = lines.iter().map(|line| translate_mnemonic(generation, line) + "\n").collect();
    source.write_all(text.as_bytes()).unwrap();
    source.rewind().unwrap();
    let mut llvm = Command::new("llvm-mc");
    llvm.args(["-triple=amdgcn", "-show-encoding", &format!("-mcpu={cpu}")]).stdin(source);
    let output = llvm.output().expect("these tests need llvm-mc, from the package llvm");
    let (listing, errors) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());

    let parse_line_number = |error: &str| error.strip_prefix("<stdin>:")?.split(':').next()?.parse::<usize>().ok();
    let rejected: HashSet<usize> =
        errors.lines().filter(|line| line.contains(" error: ")).filter_map(parse_line_number).collect();
    let mut encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")).map(|(_, bytes)| {
        let bytes = bytes.trim_end_matches(']').split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap());
        Vec::from_iter(bytes).chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect()
    });
    (1..=lines.len()).map(|number| (!rejected.contains(&number)).then(|| encodings.next().unwrap())).collect()
}

/// Assembles semicolon-separated instructions, and appends `s_endpgm`.
pub fn assemble(generation: Generation, program: &str) -> Vec<u32> {
    let lines = Vec::from_iter(program.split(';').chain(["s_endpgm"]).map(String::from));
    let encoded = assemble_each(generation, &lines).into_iter().zip(&lines);
    encoded.flat_map(|(words, line)| words.unwrap_or_else(|| panic!("{generation:?} cannot assemble {line}"))).collect()
}
