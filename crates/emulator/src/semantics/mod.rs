//! The semantics of each instruction, looked up by mnemonic and shared by all generations.

pub mod half;
pub mod lanes;
pub mod memory;
pub mod scalar;
pub mod vector;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperandType {
    Absent,
    /// One bit per lane, in an SGPR pair.
    LaneMask,
    Bits16,
    Half,
    Unsigned,
    Signed,
    Float,
    Unsigned64,
    Signed64,
}

impl OperandType {
    pub const fn is_wide(self) -> bool {
        matches!(self, Self::Unsigned64 | Self::Signed64 | Self::LaneMask)
    }
}

/// A comparison as a truth table over less, equal, greater and unordered.
#[derive(Clone, Copy)]
pub struct CompareOp(u8);

impl CompareOp {
    pub fn parse(name: &str) -> Option<Self> {
        const NAMES: [&str; 16] =
            ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];
        let name = match name {
            "ne" => "lg",
            "t" => "tru",
            name => name,
        };
        NAMES.iter().position(|candidate| *candidate == name).map(|table| Self(table as u8))
    }

    #[inline(always)]
    pub fn evaluate<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let accepts = |case: u8| self.0 & case != 0;
        less & accepts(1) | equal & accepts(2) | greater & accepts(4) | !(less | equal | greater) & accepts(8)
    }
}
