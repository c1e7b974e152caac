//! Checks that the emulator and the hardware catalog agree.

use oldiron_emulator::generation::{Generation, check_arch};
use oldiron_emulator::isa::{Encoding, OPCODES};
use oldiron_hardware::arch::ArchInfo;

use crate::assembler::GENERATIONS;

#[test]
fn an_architecture_must_match_the_compile_time_constants() {
    for generation in GENERATIONS {
        assert_eq!(check_arch(generation.get_arch()), Ok(()), "{generation:?}");
    }
    let gfx9 = *Generation::Gfx9.get_arch();
    assert!(check_arch(&ArchInfo { wave_size: 32, ..gfx9 }).unwrap_err().contains("wave_size is 32"));
    assert!(check_arch(&ArchInfo { l2_line_bytes: 128, ..gfx9 }).unwrap_err().contains("l2_line_bytes is 128"));
}

#[test]
fn the_opcode_table_has_the_catalogs_instruction_features() {
    for generation in GENERATIONS {
        let arch = generation.get_arch();
        let opcodes = Vec::from_iter(OPCODES.iter().filter(|opcode| opcode.get_number(generation).is_some()));
        let has_opcode = |name| opcodes.iter().any(|opcode| opcode.name == name);
        let has_vop3p = opcodes.iter().any(|opcode| opcode.encoding == Encoding::Vop3p);
        assert_eq!(
            [has_opcode("v_add_f16"), has_vop3p, has_opcode("v_dot4_i32_i8")],
            [arch.has_f16, arch.has_packed_f16, arch.has_dot_product],
            "{generation:?}"
        );
    }
}
