//! A shader, decoded once, with each instruction bound to its semantics.

use super::cross_lane::CrossLaneInstruction;
use super::lds::DsInstruction;
use super::memory::{SmemLoad, VmemInstruction};
use super::scalar::{Control, SaluInstruction};
use super::vector::ValuInstruction;
use crate::error::EmulationError;
use crate::generation::CACHE_LINE_BYTES;
use crate::isa::{self, DecodedInstruction, Encoding, Fields};
use crate::settings::Chip;

/// RADV appends this dword (`s_code_end`) to a shader's code and constants.
const S_CODE_END: u32 = 0xbf9f_0000;

#[repr(u8)]
pub enum Instruction {
    Vector(ValuInstruction),
    Lane(CrossLaneInstruction),
    Scalar(SaluInstruction),
    Control(Control),
    SmemLoad(SmemLoad),
    Memory(VmemInstruction),
    Lds(DsInstruction),
    /// Stops the run only if a wave executes it.
    Unsupported(EmulationError),
}

struct InstructionInfo {
    /// In dwords from the start of the shader.
    offset: usize,
    name: &'static str,
}

pub struct Program {
    address: u64,
    code: Vec<u32>,
    pub(super) instructions: Vec<Instruction>,
    infos: Vec<InstructionInfo>,
}

fn bind_instruction(decoded: &DecodedInstruction, chip: &Chip, offset_after: usize) -> Option<Instruction> {
    let name = decoded.opcode.name;
    match decoded.fields {
        _ if name == "v_nop"
            || name.contains("_wbinvl1")
            || name.starts_with("s_dcache_") && !name.contains("discard") =>
        {
            Some(Instruction::Control(Control::Nop))
        }
        Fields::Scalar(fields) => (Control::bind(decoded, fields, offset_after).map(Instruction::Control))
            .or_else(|| SaluInstruction::bind(decoded, fields).map(Instruction::Scalar)),
        Fields::Vector(fields) => (CrossLaneInstruction::bind(decoded, fields).map(Instruction::Lane))
            .or_else(|| ValuInstruction::bind(decoded, fields, chip).map(Instruction::Vector)),
        Fields::SmemLoad(fields) if decoded.opcode.name == "s_memrealtime" => {
            let clocks_per_tick = u64::from(chip.clock_mhz).div_ceil(100);
            Some(Instruction::Control(Control::MemRealtime { destination: fields.destination, clocks_per_tick }))
        }
        Fields::SmemLoad(fields) => SmemLoad::bind(name, fields).map(Instruction::SmemLoad),
        Fields::Memory(fields) => VmemInstruction::bind(decoded, fields).map(Instruction::Memory),
        Fields::Lds(fields) => DsInstruction::bind(name, fields).map(Instruction::Lds),
    }
}

/// Whether the emulator implements this instruction with these operands.
pub fn is_supported(decoded: &DecodedInstruction, chip: &Chip) -> bool {
    bind_instruction(decoded, chip, 0).is_some()
}

impl Program {
    /// `memory` starts with the shader, which ends at the first `s_endpgm` that no branch jumps past.
    pub fn decode(chip: &Chip, address: u64, memory: &[u32]) -> Self {
        let (mut instructions, mut infos) = (Vec::new(), Vec::new());
        let (mut offset, mut furthest_target) = (0, 0);
        loop {
            let decoded = match isa::decode(chip.generation, memory.get(offset..).unwrap_or_default()) {
                Ok(decoded) => decoded,
                Err(error) => {
                    infos.push(InstructionInfo { offset, name: "an unknown instruction" });
                    instructions.push(Instruction::Unsupported(error));
                    offset += 1;
                    break;
                }
            };
            let name = decoded.opcode.name;
            infos.push(InstructionInfo { offset, name });
            offset += decoded.dword_count;
            let instruction = bind_instruction(&decoded, chip, offset).unwrap_or_else(|| {
                let form = if decoded.opcode.encoding == Encoding::Vop3p { " with these modifiers" } else { "" };
                Instruction::Unsupported(EmulationError::unsupported(format!("the instruction {name}{form}")))
            });
            furthest_target = match instruction {
                Instruction::Control(Control::Branch { target, .. }) => furthest_target.max(target),
                Instruction::Control(Control::SetPc { .. }) => usize::MAX,
                _ => furthest_target,
            };
            instructions.push(instruction);
            if name == "s_endpgm" && offset > furthest_target || memory.get(offset) == Some(&S_CODE_END) {
                break;
            }
        }
        let mut program = Self { address, code: memory[..offset.min(memory.len())].into(), instructions, infos };
        program.resolve_branches();
        program
    }

    /// Converts branch targets from offsets to indices, and appends a trap for waves that leave the shader.
    fn resolve_branches(&mut self) {
        let trap_index = self.instructions.len();
        self.instructions.push(Instruction::Unsupported(EmulationError::unsupported(
            "a program counter outside the decoded shader",
        )));
        self.infos.push(InstructionInfo { offset: self.code.len(), name: "the end" });
        for instruction in &mut self.instructions {
            if let Instruction::Control(Control::Branch { target, .. }) = instruction {
                *target = self.infos.binary_search_by_key(target, |info| info.offset).unwrap_or(trap_index);
            }
        }
    }

    /// The driver may reuse a destroyed pipeline's memory for another shader.
    pub fn is_prefix_of(&self, memory: &[u32]) -> bool {
        memory.starts_with(&self.code)
    }

    /// Counts the cache lines that hold the executed instructions.
    pub fn count_code_lines(&self, executed: &[bool]) -> u64 {
        let infos = self.infos.iter().zip(executed).filter(|(_, executed)| **executed);
        let mut lines = Vec::from_iter(infos.map(|(info, _)| 4 * info.offset as u64 / CACHE_LINE_BYTES));
        lines.dedup();
        lines.len() as u64
    }

    pub(super) fn get_address(&self, index: usize) -> u64 {
        self.address + 4 * self.infos[index].offset as u64
    }

    pub(super) fn find_index(&self, address: u64) -> usize {
        let offset = (address.wrapping_sub(self.address) & crate::memory::ADDRESS_MASK) as usize / 4;
        self.infos.binary_search_by_key(&offset, |info| info.offset).unwrap_or(self.instructions.len() - 1)
    }

    pub(super) fn format_location(&self, index: usize) -> String {
        format!("{} at byte {:#x} of its code", self.infos[index].name, 4 * self.infos[index].offset)
    }
}
