//! Checks the opcode table and the decoder against LLVM's assembler.

use oldiron_emulator::generation::Generation;
use oldiron_emulator::is_supported;
use oldiron_emulator::isa::{DecodedInstruction, Encoding, OPCODES, decode};

use crate::assembler::{GENERATIONS, assemble_each};
use crate::test_gpu::create_chip;

/// Candidate operand lists, of which LLVM accepts some. `S` and `V` are register pairs.
fn get_operand_candidates(encoding: Encoding) -> &'static [&'static str] {
    match encoding {
        Encoding::Sop1 => &["s,s", "S,S", "s,S", "S,s", "S", "s"],
        Encoding::Sop2 => &["s,s,s", "S,S,S", "S,S,s", "S,s,s", "S,S", "S,s"],
        Encoding::Sopk => &["s,1", "S,1", "1,s", "1,1"],
        Encoding::Sopc => &["s,s", "S,S", "S,s", "s,1"],
        Encoding::Sopp => &["1", ""],
        Encoding::Smem => &[
            "",
            "S",
            "s,S,4",
            "S,S,4",
            "s[4:7],S,4",
            "s[8:15],S,4",
            "s[16:31],S,4",
            "s,s[0:3],4",
            "S,s[0:3],4",
            "s[4:7],s[0:3],4",
            "s[8:15],s[0:3],4",
            "s[16:31],s[0:3],4",
        ],
        Encoding::Vop1 => &["v,v", "V,V", "v,V", "V,v", "s,v", ""],
        Encoding::Vop2 => {
            &["v,v,v", "v,vcc,v,v", "v,vcc,v,v,vcc", "v,v,v,vcc", "v,v,v,0x4321", "v,v,0x4321,v", "s,v,s", "v,s,1"]
        }
        Encoding::Vopc => &["vcc,v,v", "vcc,V,V", "vcc,V,v"],
        Encoding::Vop3 | Encoding::Vop3p => {
            &["v,v,v,v", "v,v,v", "V,V,V,V", "V,V,V", "V,V,v", "V,v,V", "V,S,v,v,V", "v,vcc,v,v,v", "s,v,s", "v,s,1"]
        }
        Encoding::Ds => &[
            "v", "v,v", "v,v,v", "v,v,v,v", "V,v", "v,V", "v,V,V", "V,v,V", "v[0:2],v", "v,v[0:2]", "v[0:3],v",
            "v,v[0:3]",
        ],
        Encoding::Mubuf => &["", "v,off,s[0:3],0", "V,off,s[0:3],0", "v[0:2],off,s[0:3],0", "v[0:3],off,s[0:3],0"],
        Encoding::Flat => &["v,V", "V,V", "v[0:2],V", "v[0:3],V", "V,v", "V,v[0:2]", "V,v[0:3]"],
    }
}

fn expand_operands(operands: &str) -> String {
    let operand = |short| match short {
        "v" => "v2",
        "V" => "v[2:3]",
        "s" => "s2",
        "S" => "s[2:3]",
        other => other,
    };
    Vec::from_iter(operands.split(',').map(operand)).join(", ")
}

/// Decodes every opcode of `generation` that LLVM accepts with some operands, in its native and VOP3 encodings.
pub fn assemble_all_opcodes(generation: Generation) -> Vec<DecodedInstruction> {
    let (mut opcodes, mut lines) = (Vec::new(), Vec::new());
    for opcode in OPCODES.iter().filter(|opcode| opcode.get_number(generation).is_some()) {
        let has_vop3_form = matches!(opcode.encoding, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc);
        for form in ["", "_e64"].into_iter().take(1 + usize::from(has_vop3_form)) {
            for operands in get_operand_candidates(opcode.encoding) {
                opcodes.push(opcode);
                lines.push(format!("{}{form} {}", opcode.name, expand_operands(operands)));
            }
        }
    }
    let mut instructions = Vec::new();
    for ((words, opcode), line) in assemble_each(generation, &lines).into_iter().zip(opcodes).zip(&lines) {
        let Some(words) = words else { continue };
        let decoded = decode(generation, &words).unwrap_or_else(|error| panic!("{generation:?} {line}: {error}"));
        assert_eq!((decoded.opcode.name, decoded.dword_count), (opcode.name, words.len()), "{generation:?} {line}");
        instructions.push(decoded);
    }
    instructions
}

#[test]
fn mnemonics_and_lengths_match_llvm() {
    for generation in GENERATIONS {
        let instructions = assemble_all_opcodes(generation);
        let rows = OPCODES.iter().filter(|opcode| opcode.get_number(generation).is_some());
        let unchecked = Vec::from_iter(
            rows.filter(|row| !instructions.iter().any(|instruction| instruction.opcode.name == row.name)),
        );
        // To ask whether an unchecked opcode is supported, give it the fields of another with the same encoding.
        for opcode in unchecked {
            let template =
                instructions.iter().rfind(|instruction| instruction.opcode.encoding == opcode.encoding).unwrap();
            let is_implemented =
                is_supported(&DecodedInstruction { opcode, ..template.clone() }, &create_chip(generation));
            assert!(
                !is_implemented,
                "{generation:?} {} is supported, but LLVM has not confirmed its number",
                opcode.name
            );
        }
    }
}
