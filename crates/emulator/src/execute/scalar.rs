//! Scalar operands, arithmetic and control flow.

use super::program::Program;
use super::wave::{Wave, YieldReason};
use crate::error::EmulationError;
use crate::extract_bits;
use crate::isa::{DecodedInstruction, EXEC, LITERAL, M0, OperandCode, SCC, ScalarFields, VCC, ZERO};
use crate::semantics::scalar::{self, Operation, SccUpdate};
use crate::semantics::{OperandType, half};

/// Roughly the kernel's 10 s ring timeout.
const HANG_CLOCKS: u64 = 1 << 33;
const TAKEN_BRANCH_CLOCKS: u64 = 16;

#[derive(Clone, Copy)]
pub enum Operand {
    Register(OperandCode),
    Constant(u64),
}

impl Operand {
    pub fn bind(code: OperandCode, kind: OperandType, literal: u32) -> Option<Self> {
        const INLINE_FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 1.0 / std::f64::consts::TAU];
        Some(match code {
            _ if kind == OperandType::Absent => Self::Constant(0),
            ..ZERO | SCC => Self::Register(code),
            ZERO..=192 => Self::Constant((code - ZERO).into()),
            193..=208 => Self::Constant(u64::from(code - 192).wrapping_neg()),
            240..=248 => {
                let value = INLINE_FLOATS[usize::from(code - 240)];
                Self::Constant(match kind {
                    OperandType::Half | OperandType::Bits16 => half::f32_to_f16(value as f32).into(),
                    _ if kind.is_wide() => value.to_bits(),
                    _ => (value as f32).to_bits().into(),
                })
            }
            LITERAL if kind == OperandType::Signed64 => Self::Constant(i64::from(literal as i32) as u64),
            LITERAL => Self::Constant(literal.into()),
            _ => return None,
        })
    }

    /// For a 32-bit operand, the value is in the low half.
    #[inline(always)]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Self::Register(code) => wave.read_sgpr_pair(code),
            Self::Constant(value) => value,
        }
    }
}

#[inline(always)]
fn extend_to_i64(value: u64, kind: OperandType) -> i64 {
    match kind {
        OperandType::Unsigned => (value as u32).into(),
        OperandType::Signed => (value as i32).into(),
        _ => value as i64,
    }
}

pub struct SaluInstruction {
    operation: Operation,
    sources: [Operand; 2],
    destination: OperandCode,
}

impl SaluInstruction {
    pub fn bind(decoded: &DecodedInstruction, fields: ScalarFields) -> Option<Self> {
        let operation = scalar::find_operation(decoded.opcode.name)?;
        let source = |index: usize| Operand::bind(fields.sources[index], operation.sources[index], decoded.literal);
        Some(Self { operation, sources: [source(0)?, source(1)?], destination: fields.destination })
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        let Operation { sources, result: kind, compute, condition } = self.operation;
        let (a, b) = (
            extend_to_i64(self.sources[0].read(wave), sources[0]),
            extend_to_i64(self.sources[1].read(wave), sources[1]),
        );
        let full_result = compute(a, b, wave.read_sgpr(SCC).into());
        let result = extend_to_i64(full_result as u64, kind);
        match kind {
            OperandType::Absent => {}
            OperandType::Unsigned64 | OperandType::Signed64 => wave.write_sgpr_pair(self.destination, result as u64),
            _ => wave.write_sgpr(self.destination, result as u32),
        }
        let scc = match condition {
            SccUpdate::Unchanged => return,
            SccUpdate::NonZero => result != 0,
            SccUpdate::Overflow => result != full_result,
            SccUpdate::Compare(compare_op) => compare_op.evaluate(a, b),
        };
        wave.write_sgpr(SCC, scc.into());
    }
}

#[derive(Clone, Copy)]
pub enum BranchCondition {
    Always,
    Scc(bool),
    /// Taken if "the SGPR pair is nonzero" equals the flag.
    NonZero(OperandCode, bool),
}

pub enum Control {
    Nop,
    Yield(YieldReason),
    Waitcnt {
        vmcnt: usize,
        lgkmcnt: usize,
    },
    Branch {
        condition: BranchCondition,
        target: usize,
    },
    SetPc {
        address: OperandCode,
    },
    GetPc {
        destination: OperandCode,
    },
    SaveExec {
        destination: OperandCode,
        source: Operand,
        compute: fn(i64, i64, i64) -> i64,
        /// The `wrexec` forms save the new EXEC instead of the old one.
        saves_new: bool,
    },
    /// `s_memrealtime`: the 100 MHz counter, derived from the wave's estimated clock.
    MemRealtime {
        destination: OperandCode,
        clocks_per_tick: u64,
    },
    /// M0 is added to the source's register index.
    MoveRelativeSource {
        destination: OperandCode,
        source: OperandCode,
        register_count: OperandCode,
    },
    MoveRelativeDestination {
        destination: OperandCode,
        source: OperandCode,
        register_count: OperandCode,
    },
    SetGprIndex {
        index: Option<Operand>,
        operands: u32,
    },
}

impl Control {
    /// A branch's `target` is an offset in dwords until `resolve_branches` has run.
    pub fn bind(decoded: &DecodedInstruction, fields: ScalarFields, offset_after: usize) -> Option<Self> {
        let (immediate, ScalarFields { destination, sources: [source, second] }) = (decoded.literal, fields);
        let branch = |condition| Self::Branch {
            condition,
            target: offset_after.saturating_add_signed(immediate as i16 as isize),
        };
        let register_count = if decoded.opcode.name.ends_with("64") { 2 } else { 1 };
        Some(match decoded.opcode.name {
            "s_nop" | "s_sleep" | "s_setprio" | "s_icache_inv" => Self::Nop,
            "s_endpgm" => Self::Yield(YieldReason::End),
            "s_barrier" => Self::Yield(YieldReason::Barrier),
            "s_waitcnt" => Self::Waitcnt {
                vmcnt: (extract_bits(immediate, 0, 4) | extract_bits(immediate, 14, 2) << 4) as usize,
                lgkmcnt: extract_bits(immediate, 8, 4) as usize,
            },
            "s_branch" => branch(BranchCondition::Always),
            "s_cbranch_scc0" => branch(BranchCondition::Scc(false)),
            "s_cbranch_scc1" => branch(BranchCondition::Scc(true)),
            "s_cbranch_vccz" => branch(BranchCondition::NonZero(VCC, false)),
            "s_cbranch_vccnz" => branch(BranchCondition::NonZero(VCC, true)),
            "s_cbranch_execz" => branch(BranchCondition::NonZero(EXEC, false)),
            "s_cbranch_execnz" => branch(BranchCondition::NonZero(EXEC, true)),
            "s_setpc_b64" => Self::SetPc { address: source },
            "s_getpc_b64" => Self::GetPc { destination },
            "s_movrels_b32" | "s_movrels_b64" => Self::MoveRelativeSource { destination, source, register_count },
            "s_movreld_b32" | "s_movreld_b64" if source < ZERO => {
                Self::MoveRelativeDestination { destination, source, register_count }
            }
            "s_set_gpr_idx_off" => Self::SetGprIndex { index: None, operands: 0 },
            "s_set_gpr_idx_mode" => Self::SetGprIndex { index: None, operands: immediate },
            "s_set_gpr_idx_on" => Self::SetGprIndex {
                index: Some(Operand::bind(source, OperandType::Unsigned, immediate)?),
                operands: second.into(),
            },
            name => Self::SaveExec {
                compute: scalar::find_bitwise(
                    name.strip_suffix("_saveexec_b64").or(name.strip_suffix("_wrexec_b64"))?,
                )?,
                saves_new: name.contains("wrexec"),
                destination,
                source: Operand::bind(source, OperandType::Unsigned64, immediate)?,
            },
        })
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, program: &Program) -> Result<Option<YieldReason>, EmulationError> {
        let copy = |wave: &mut Wave, source: OperandCode, destination: OperandCode, register_count: OperandCode| {
            (0..register_count).for_each(|index| wave.write_sgpr(destination + index, wave.read_sgpr(source + index)));
        };
        let m0_index = OperandCode::from(wave.read_sgpr(M0) as u8);
        match *self {
            Self::Nop => {}
            Self::Yield(pause) => return Ok(Some(pause)),
            Self::Waitcnt { vmcnt, lgkmcnt } => wave.clock.wait(vmcnt, lgkmcnt),
            Self::Branch { condition, target } => {
                if wave.clock.now > HANG_CLOCKS {
                    return Err(EmulationError::Hang { reason: "a loop runs for longer than the ring timeout" });
                }
                let is_taken = match condition {
                    BranchCondition::Always => true,
                    BranchCondition::Scc(expected) => (wave.read_sgpr(SCC) == 1) == expected,
                    BranchCondition::NonZero(pair, expected) => (wave.read_sgpr_pair(pair) != 0) == expected,
                };
                if is_taken {
                    wave.pc = target;
                    wave.clock.now += TAKEN_BRANCH_CLOCKS;
                }
            }
            Self::SetPc { address } => wave.pc = program.find_index(wave.read_sgpr_pair(address)),
            Self::GetPc { destination } => wave.write_sgpr_pair(destination, program.get_address(wave.pc)),
            Self::SaveExec { destination, source, compute, saves_new } => {
                let old_exec = wave.get_exec();
                let new_exec = compute(source.read(wave) as i64, old_exec as i64, 0) as u64;
                wave.write_sgpr_pair(destination, if saves_new { new_exec } else { old_exec });
                wave.write_sgpr_pair(EXEC, new_exec);
                wave.write_sgpr(SCC, (new_exec != 0).into());
            }
            Self::MemRealtime { destination, clocks_per_tick } => {
                wave.write_sgpr_pair(destination, wave.clock.now / clocks_per_tick)
            }
            Self::MoveRelativeSource { destination, source, register_count } => {
                copy(wave, source + m0_index, destination, register_count)
            }
            Self::MoveRelativeDestination { destination, source, register_count } => {
                copy(wave, source, destination + m0_index, register_count)
            }
            Self::SetGprIndex { index, operands } => {
                wave.gpr_index_mode = operands & 0xf;
                if let Some(index) = index {
                    wave.write_sgpr(
                        M0,
                        wave.read_sgpr(M0) & !0xf0ff | wave.gpr_index_mode << 12 | index.read(wave) as u32 & 0xff,
                    );
                }
            }
        }
        Ok(None)
    }
}
