//! The semantics of SALU instructions. Operands are sign- or zero-extended to 64 bits according to their types.

use super::CompareOp;
use super::OperandType::{self, Absent, Signed, Signed64, Unsigned, Unsigned64};

/// How an instruction updates SCC.
#[derive(Clone, Copy)]
pub enum SccUpdate {
    Unchanged,
    NonZero,
    /// The result does not fit its type: a carry, a borrow or an overflow.
    Overflow,
    Compare(CompareOp),
}

/// The third argument is SCC. With one source, the second is the destination's old value.
type Compute = fn(i64, i64, i64) -> i64;

#[derive(Clone, Copy)]
pub struct Operation {
    pub sources: [OperandType; 2],
    pub result: OperandType,
    pub compute: Compute,
    pub condition: SccUpdate,
}

pub fn find_bitwise(stem: &str) -> Option<Compute> {
    Some(match stem {
        "s_and" => |a, b, _| a & b,
        "s_or" => |a, b, _| a | b,
        "s_xor" => |a, b, _| a ^ b,
        "s_andn1" => |a, b, _| !a & b,
        "s_andn2" => |a, b, _| a & !b,
        "s_orn1" => |a, b, _| !a | b,
        "s_orn2" => |a, b, _| a | !b,
        "s_nand" => |a, b, _| !(a & b),
        "s_nor" => |a, b, _| !(a | b),
        "s_xnor" => |a, b, _| !(a ^ b),
        "s_not" => |a, _, _| !a,
        _ => return None,
    })
}

/// `field` holds the bit offset in its low bits, and the width from bit 16.
fn extract_bitfield<const SIZE: i64, const SIGNED: bool>(a: i64, field: i64, _: i64) -> i64 {
    let (offset, width) = (field & (SIZE - 1), (field >> 16 & 0x7f).min(64));
    let extended = if SIGNED { i128::from(a) } else { i128::from(a as u64) };
    let left_aligned = (extended >> offset << 64 << (64 - width)) >> 64;
    if SIGNED {
        (left_aligned >> (64 - width)) as i64
    } else {
        (u128::from(left_aligned as u64) >> (64 - width)) as i64
    }
}

fn to_bit_index(count: u32, size: u32) -> i64 {
    if count >= size { -1 } else { count.into() }
}

pub fn find_operation(name: &str) -> Option<Operation> {
    use SccUpdate::{Compare, NonZero, Overflow, Unchanged};
    let (stem, suffix) = name.rsplit_once('_')?;
    let kind = match suffix {
        "b32" | "u32" | "b16" => Unsigned,
        "i32" | "i16" | "i8" => Signed,
        "b64" | "u64" => Unsigned64,
        "i64" => Signed64,
        _ => return None,
    };
    let uniform = |condition, compute: Compute| Operation { sources: [kind; 2], result: kind, compute, condition };
    let with_u32_operand = |condition, compute| Operation { sources: [kind, Unsigned], ..uniform(condition, compute) };
    let with_i32_result = |condition, compute| Operation { result: Signed, ..uniform(condition, compute) };
    let compare_op = |name| CompareOp::parse(name).map(Compare);
    if let Some(name) = stem.strip_prefix("s_cmp_").or(stem.strip_prefix("s_cmpk_")) {
        return Some(Operation { result: Absent, ..uniform(compare_op(name)?, |_, _, _| 0) });
    }
    Some(match (stem, kind.is_wide()) {
        ("s_mov", _) => uniform(Unchanged, |a, _, _| a),
        ("s_movk", _) => uniform(Unchanged, |_, b, _| b),
        ("s_cselect" | "s_cmov", _) => uniform(Unchanged, |a, b, scc| if scc == 1 { a } else { b }),
        ("s_cmovk", _) => uniform(Unchanged, |a, b, scc| if scc == 1 { b } else { a }),
        ("s_add" | "s_addk", _) => uniform(Overflow, |a, b, _| a + b),
        ("s_sub", _) => uniform(Overflow, |a, b, _| a - b),
        ("s_addc", _) => uniform(Overflow, |a, b, carry| a + b + carry),
        ("s_subb", _) => uniform(Overflow, |a, b, borrow| a - b - borrow),
        ("s_lshl1_add", _) => uniform(Overflow, |a, b, _| (a << 1) + b),
        ("s_lshl2_add", _) => uniform(Overflow, |a, b, _| (a << 2) + b),
        ("s_lshl3_add", _) => uniform(Overflow, |a, b, _| (a << 3) + b),
        ("s_lshl4_add", _) => uniform(Overflow, |a, b, _| (a << 4) + b),
        ("s_mul" | "s_mulk", _) => uniform(Unchanged, |a, b, _| a * b),
        ("s_mul_hi", _) => uniform(Unchanged, |a, b, _| a.wrapping_mul(b) >> 32),
        ("s_min", _) => uniform(compare_op("lt")?, |a, b, _| a.min(b)),
        ("s_max", _) => uniform(compare_op("gt")?, |a, b, _| a.max(b)),
        ("s_abs", _) => uniform(NonZero, |a, _, _| a.abs()),
        ("s_absdiff", _) => uniform(NonZero, |a, b, _| i64::from((a - b) as i32).abs()),
        ("s_lshl", false) => with_u32_operand(NonZero, |a, shift, _| a << (shift & 31)),
        ("s_lshl", true) => with_u32_operand(NonZero, |a, shift, _| a << (shift & 63)),
        ("s_lshr" | "s_ashr", false) => with_u32_operand(NonZero, |a, shift, _| a >> (shift & 31)),
        ("s_lshr", true) => with_u32_operand(NonZero, |a, shift, _| (a as u64 >> (shift & 63)) as i64),
        ("s_ashr", true) => with_u32_operand(NonZero, |a, shift, _| a >> (shift & 63)),
        ("s_bfe", _) => with_u32_operand(
            NonZero,
            match kind {
                Unsigned => extract_bitfield::<32, false>,
                Signed => extract_bitfield::<32, true>,
                Unsigned64 => extract_bitfield::<64, false>,
                _ => extract_bitfield::<64, true>,
            },
        ),
        ("s_bfm", false) => uniform(Unchanged, |width, offset, _| !(-1 << (width & 31)) << (offset & 31)),
        ("s_bfm", true) => Operation {
            sources: [Unsigned; 2],
            ..uniform(Unchanged, |width, offset, _| !(-1 << (width & 63)) << (offset & 63))
        },
        ("s_brev", false) => uniform(Unchanged, |a, _, _| (a as u32).reverse_bits().into()),
        ("s_brev", true) => uniform(Unchanged, |a, _, _| a.reverse_bits()),
        ("s_bitreplicate_b64", _) => Operation {
            result: Unsigned64,
            ..uniform(Unchanged, |a, _, _| (0..32).fold(0, |doubled, bit| doubled | ((a >> bit & 1) * 3) << (2 * bit)))
        },
        ("s_bitset0", false) => uniform(Unchanged, |bit, old, _| old & !(1 << (bit & 31))),
        ("s_bitset1", false) => uniform(Unchanged, |bit, old, _| old | 1 << (bit & 31)),
        ("s_bitcmp0", false) => {
            Operation { result: Absent, ..with_u32_operand(NonZero, |a, bit, _| !a >> (bit & 31) & 1) }
        }
        ("s_bitcmp1", false) => {
            Operation { result: Absent, ..with_u32_operand(NonZero, |a, bit, _| a >> (bit & 31) & 1) }
        }
        ("s_bitcmp0", true) => {
            Operation { result: Absent, ..with_u32_operand(NonZero, |a, bit, _| !a >> (bit & 63) & 1) }
        }
        ("s_bitcmp1", true) => {
            Operation { result: Absent, ..with_u32_operand(NonZero, |a, bit, _| a >> (bit & 63) & 1) }
        }
        ("s_bcnt1_i32", _) => with_i32_result(NonZero, |a, _, _| a.count_ones().into()),
        ("s_ff1_i32", _) => with_i32_result(Unchanged, |a, _, _| to_bit_index(a.trailing_zeros(), 64)),
        ("s_flbit_i32", false) => with_i32_result(Unchanged, |a, _, _| to_bit_index((a as u32).leading_zeros(), 32)),
        ("s_flbit_i32", true) if kind == Unsigned64 => {
            with_i32_result(Unchanged, |a, _, _| to_bit_index(a.leading_zeros(), 64))
        }
        ("s_flbit", _) => {
            with_i32_result(Unchanged, |a, _, _| to_bit_index(((a ^ a >> 31) as u32).leading_zeros(), 32))
        }
        ("s_sext_i32", _) if suffix == "i8" => uniform(Unchanged, |a, _, _| (a as i8).into()),
        ("s_sext_i32", _) => uniform(Unchanged, |a, _, _| (a as i16).into()),
        ("s_pack_ll_b32", _) => uniform(Unchanged, |a, b, _| a & 0xffff | b << 16),
        ("s_pack_lh_b32", _) => uniform(Unchanged, |a, b, _| a & 0xffff | b & !0xffff),
        ("s_pack_hh_b32", _) => uniform(Unchanged, |a, b, _| a >> 16 | b & !0xffff),
        _ => uniform(NonZero, find_bitwise(stem)?),
    })
}
