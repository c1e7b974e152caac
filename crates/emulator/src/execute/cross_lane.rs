//! The instructions that move values between lanes, or between a lane and a scalar register.

use super::scalar::Operand;
use super::wave::{Wave, map_lanes};
use crate::generation::WAVE_SIZE;
use crate::isa::{DecodedInstruction, Dpp, OperandCode, V0, VectorFields};
use crate::semantics::OperandType;
use crate::semantics::lanes::Vgpr;

pub enum CrossLaneInstruction {
    /// If `lane` is None, reads the first active lane.
    Read {
        destination: OperandCode,
        source: OperandCode,
        lane: Option<Operand>,
    },
    Write {
        destination: OperandCode,
        value: Operand,
        lane: Operand,
    },
    Swap(OperandCode, OperandCode),
}

impl CrossLaneInstruction {
    pub fn bind(decoded: &DecodedInstruction, fields: VectorFields) -> Option<Self> {
        let (destination, source) = (fields.destination, fields.sources[0].code);
        let operand = |n: usize| Operand::bind(fields.sources[n].code, OperandType::Unsigned, decoded.literal);
        Some(match decoded.opcode.name {
            "v_readfirstlane_b32" if source >= V0 => Self::Read { destination: destination - V0, source, lane: None },
            "v_readlane_b32" if source >= V0 => {
                Self::Read { destination: destination - V0, source, lane: Some(operand(1)?) }
            }
            "v_writelane_b32" => Self::Write { destination, value: operand(0)?, lane: operand(1)? },
            "v_swap_b32" if source >= V0 => Self::Swap(destination, source),
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        match *self {
            Self::Read { destination, source, lane } => {
                let lane = lane.map_or(wave.get_exec().trailing_zeros().into(), |lane| lane.read(wave));
                wave.write_sgpr(destination, wave.get_vgpr(source)[lane as usize % WAVE_SIZE]);
            }
            Self::Write { destination, value, lane } => {
                let (value, lane) = (value.read(wave), lane.read(wave));
                wave.get_vgpr_mut(destination)[lane as usize % WAVE_SIZE] = value as u32;
            }
            Self::Swap(a, b) => {
                let (old_a, old_b) = (*wave.get_vgpr(a), *wave.get_vgpr(b));
                wave.write_vgpr(a, wave.get_exec(), &old_b);
                wave.write_vgpr(b, wave.get_exec(), &old_a);
            }
        }
    }
}

/// An out-of-range source lane.
const INVALID_LANE: usize = WAVE_SIZE;

fn get_quad_perm_source(selectors: u32, lane: usize) -> usize {
    lane & !3 | (selectors >> (2 * (lane % 4)) & 3) as usize
}

/// Returns the lane that `lane` reads under `dpp_ctrl`. A row is 16 lanes.
pub fn get_dpp_source(dpp_ctrl: u32, lane: usize) -> Option<usize> {
    let (row, column, shift) = (lane & !15, lane % 16, dpp_ctrl as usize % 16);
    let in_row = |column: usize| if column < 16 { row + column } else { INVALID_LANE };
    Some(match dpp_ctrl {
        ..=0xff => get_quad_perm_source(dpp_ctrl, lane),
        0x101..=0x10f => in_row(column + shift),
        0x111..=0x11f => in_row(column.wrapping_sub(shift)),
        0x121..=0x12f => in_row(column.wrapping_sub(shift) % 16),
        0x130 => lane + 1,
        0x134 => (lane + 1) % WAVE_SIZE,
        0x138 => lane.checked_sub(1).unwrap_or(INVALID_LANE),
        0x13c => lane.wrapping_sub(1) % WAVE_SIZE,
        0x140 => lane ^ 15,
        0x141 => lane ^ 7,
        0x142 => row.checked_sub(1).unwrap_or(INVALID_LANE),
        0x143 if lane >= 32 => 31,
        0x143 => INVALID_LANE,
        _ => return None,
    })
}

fn read_active_lane(values: &Vgpr, exec: u64, lane: usize) -> Option<u32> {
    (lane < WAVE_SIZE && exec >> lane & 1 == 1).then(|| values[lane])
}

/// Returns the permuted source values, and the mask of the lanes that write a result.
pub fn apply_dpp(dpp: Dpp, values: &Vgpr, exec: u64) -> (Vgpr, u64) {
    let mut write_mask = 0;
    let permuted = map_lanes(|lane| {
        let value = get_dpp_source(dpp.dpp_ctrl, lane).and_then(|source| read_active_lane(values, exec, source));
        let is_enabled = dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1 == 1;
        write_mask |= u64::from(is_enabled && (value.is_some() || dpp.bound_ctrl)) << lane;
        value.unwrap_or(0)
    });
    (permuted, write_mask & exec)
}

/// Each lane reads the lane `source(lane)`, or 0 if that lane is inactive.
pub fn gather_lanes(values: &Vgpr, exec: u64, source: impl Fn(usize) -> usize) -> Vgpr {
    map_lanes(|lane| read_active_lane(values, exec, source(lane)).unwrap_or(0))
}

/// Returns the lane that `lane` reads in `ds_swizzle_b32`.
pub fn get_swizzle_source(pattern: u32, lane: usize) -> usize {
    let field = |offset| crate::extract_bits(pattern, offset, 5) as usize;
    if crate::test_bit(pattern, 15) {
        get_quad_perm_source(pattern, lane)
    } else {
        lane & 32 | (lane & field(0) | field(5)) ^ field(10)
    }
}
