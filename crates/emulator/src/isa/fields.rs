//! An instruction's fields, in a form that is independent of the generation.

use super::Opcode;

/// An operand's encoding: SGPRs, then inline constants, then VGPRs.
pub type OperandCode = u16;

pub const FLAT_SCRATCH: OperandCode = 102;
pub const VCC: OperandCode = 106;
pub const M0: OperandCode = 124;
pub const EXEC: OperandCode = 126;
pub const ZERO: OperandCode = 128;
pub const SCC: OperandCode = 253;
pub const LITERAL: OperandCode = 255;
pub const V0: OperandCode = 256;
/// The VGPRs that an instruction can address.
pub const VGPR_COUNT: usize = 256;

#[derive(Clone, Debug)]
pub struct DecodedInstruction {
    pub opcode: &'static Opcode,
    pub dword_count: usize,
    /// The value of the operand `LITERAL`.
    pub literal: u32,
    pub fields: Fields,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fields {
    Scalar(ScalarFields),
    SmemLoad(SmemFields),
    Vector(VectorFields),
    Lds(DsFields),
    Memory(VmemFields),
}

/// A 16-bit immediate is passed as the literal, sign- or zero-extended according to its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScalarFields {
    pub destination: OperandCode,
    pub sources: [OperandCode; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SmemFields {
    pub destination: OperandCode,
    pub base: OperandCode,
    pub offset_register: Option<OperandCode>,
    /// In bytes.
    pub offset: i64,
}

/// The bits of a register that an operand uses, as SDWA or `op_sel` selects them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SubdwordSelect {
    pub offset: u32,
    pub width: u32,
    pub signed: bool,
}

impl SubdwordSelect {
    pub const DWORD: Self = Self { offset: 0, width: 32, signed: false };

    pub const fn word(high: bool) -> Self {
        Self { offset: if high { 16 } else { 0 }, width: 16, signed: false }
    }
}

impl Default for SubdwordSelect {
    fn default() -> Self {
        Self::DWORD
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VectorSource {
    pub code: OperandCode,
    pub select: SubdwordSelect,
    pub absolute: bool,
    pub negate: bool,
    /// VOP3P: whether the high result reads the source's high half, and whether it negates it.
    pub op_sel_hi: bool,
    pub neg_hi: bool,
}

/// Data-parallel primitives: the first source comes from another lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dpp {
    pub dpp_ctrl: u32,
    pub bound_ctrl: bool,
    pub row_mask: u32,
    pub bank_mask: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VectorFields {
    pub destination: OperandCode,
    /// The SGPR pair that receives a comparison's result or a carry-out.
    pub sdst: OperandCode,
    pub sources: [VectorSource; 3],
    pub destination_select: SubdwordSelect,
    /// Whether the bits outside `destination_select` are preserved.
    pub preserves_unselected: bool,
    pub clamp: bool,
    /// `omod`: 1, 2 and 3 multiply the result by 2, 4 and 0.5.
    pub output_modifier: u32,
    pub dpp: Option<Dpp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DsFields {
    pub destination: OperandCode,
    pub address: OperandCode,
    pub data: [OperandCode; 2],
    /// One 16-bit offset, or two 8-bit offsets.
    pub offset: u32,
    pub gds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Addressing {
    Buffer { descriptor: OperandCode, scalar_offset: OperandCode, idxen: bool, offen: bool, addr64: bool },
    Flat,
    Global { base: Option<OperandCode> },
    Scratch { base: Option<OperandCode> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VmemFields {
    pub destination: OperandCode,
    pub data: OperandCode,
    pub address: OperandCode,
    pub addressing: Addressing,
    pub offset: i64,
    /// For an atomic, returns the old value.
    pub glc: bool,
    pub to_lds: bool,
}
