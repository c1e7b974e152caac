//! Lifts a per-lane function to an operation on a wave's VGPRs.

use multiversion::multiversion;

use super::{OperandType, half};
use crate::generation::WAVE_SIZE;
use crate::isa::VGPR_COUNT;

pub type Vgpr = [u32; WAVE_SIZE];

/// A wave's VGPRs, followed by temporaries for modified operands and results.
#[repr(align(64))]
pub struct RegisterFile(pub [Vgpr; VGPR_COUNT + 16]);

/// The masks applied to a denormal: all ones to preserve it, or only the sign bit to flush it to zero.
#[derive(Clone, Copy)]
pub struct DenormMode {
    f32_mask: u32,
    f16_mask: u32,
}

impl DenormMode {
    pub const FLUSHED: Self = Self::new(false, false);

    pub const fn new(preserves_f32: bool, preserves_f16: bool) -> Self {
        Self { f32_mask: if preserves_f32 { !0 } else { 1 << 31 }, f16_mask: if preserves_f16 { !0 } else { 1 << 15 } }
    }

    #[inline(always)]
    pub fn flush_f32(self, bits: u32) -> u32 {
        if bits & 0x7f80_0000 == 0 { bits & self.f32_mask } else { bits }
    }

    #[inline(always)]
    fn flush_f16(self, bits: u32) -> u32 {
        if bits & 0x7c00 == 0 { bits & self.f16_mask } else { bits }
    }
}

/// An f16 held as an f32. It is rounded when it is written to a register.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Half(pub f32);

pub trait Value: Copy {
    const TYPE: OperandType;
    fn from_bits(bits: u64, denorm_mode: DenormMode) -> Self;
    fn to_bits(self, denorm_mode: DenormMode) -> u64;
}

macro_rules! values {
    ($($rust:ty as $type:ident: |$bits:pat_param, $mode:pat_param| $read:expr, |$value:pat_param| $write:expr;)*) => {$(
        impl Value for $rust {
            const TYPE: OperandType = OperandType::$type;

            #[inline(always)]
            #[allow(unused_variables, reason = "only floats have a mode")]
            fn from_bits($bits: u64, $mode: DenormMode) -> Self {
                $read
            }

            #[inline(always)]
            #[allow(unused_variables, reason = "only floats have a mode")]
            fn to_bits(self, $mode: DenormMode) -> u64 {
                let $value = self;
                $write
            }
        }
    )*};
}

values! {
    () as Absent: |_, mode| {}, |()| 0;
    bool as LaneMask: |bits, mode| bits as u32 != 0, |value| value.into();
    u16 as Bits16: |bits, mode| bits as u16, |value| value.into();
    i16 as Bits16: |bits, mode| bits as i16, |value| (value as u16).into();
    u32 as Unsigned: |bits, mode| bits as u32, |value| value.into();
    i32 as Signed: |bits, mode| bits as i32, |value| (value as u32).into();
    u64 as Unsigned64: |bits, mode| bits, |value| value;
    i64 as Signed64: |bits, mode| bits as i64, |value| value as u64;
    f32 as Float: |bits, mode| f32::from_bits(mode.flush_f32(bits as u32)), |value| mode.flush_f32(value.to_bits()).into();
    Half as Half: |bits, mode| Half(half::f16_to_f32(mode.flush_f16(bits as u32))), |Half(value)| mode.flush_f16(half::f32_to_f16(value)).into();
}

/// The indices in the `RegisterFile` that an operation reads and writes. A 64-bit value also uses the next one.
#[derive(Clone, Copy)]
pub struct Operands {
    pub sources: [usize; 3],
    pub result: usize,
    pub denorm_mode: DenormMode,
}

/// Returns the condition or carry bits of all lanes, including inactive ones.
type WaveFunction = dyn Fn(&mut RegisterFile, &Operands) -> u64 + Send + Sync;

pub struct Operation {
    pub sources: [OperandType; 3],
    pub result: OperandType,
    pub writes_lane_mask: bool,
    pub execute: Box<WaveFunction>,
}

#[inline(always)]
const fn takes_two_registers(operand_type: OperandType) -> bool {
    matches!(operand_type, OperandType::Unsigned64 | OperandType::Signed64)
}

#[inline(always)]
fn read_lane<T: Value>(registers: &[Vgpr], lane: usize, denorm_mode: DenormMode) -> T {
    let high = if takes_two_registers(T::TYPE) { registers[1][lane] } else { 0 };
    T::from_bits(crate::join_dwords(registers[0][lane], high), denorm_mode)
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+avx512dq+avx512cd+fma", "x86_64+avx2+fma"))]
fn run_lanes<A: Value, B: Value, C: Value, R: Value, F: Value>(
    function: &impl Fn(A, B, C) -> (R, F),
    registers: &mut RegisterFile,
    operands: &Operands,
) -> u64 {
    let pair = |index: usize| &registers.0[operands.sources[index]..][..2];
    let (a, b, c, mode) = (pair(0), pair(1), pair(2), operands.denorm_mode);
    let (mut low, mut high, mut flags) = ([0; WAVE_SIZE], [0; WAVE_SIZE], [0; WAVE_SIZE]);
    for lane in 0..WAVE_SIZE {
        let (result, flag) = function(read_lane(a, lane, mode), read_lane(b, lane, mode), read_lane(c, lane, mode));
        let bits = result.to_bits(mode);
        (low[lane], high[lane]) = (bits as u32, (bits >> 32) as u32);
        flags[lane] = (flag.to_bits(mode) as u32) << (lane % 32);
    }
    if R::TYPE != OperandType::Absent {
        registers.0[operands.result] = low;
    }
    if takes_two_registers(R::TYPE) {
        registers.0[operands.result + 1] = high;
    }
    let reduce_or = |half: &[u32]| half.iter().fold(0, |all, flag| all | flag);
    if F::TYPE == OperandType::Absent {
        0
    } else {
        crate::join_dwords(reduce_or(&flags[..32]), reduce_or(&flags[32..]))
    }
}

/// An operation with a result and a lane mask bit, such as a sum and its carry. An absent operand has the type `()`.
pub fn with_lane_mask<A: Value, B: Value, C: Value, R: Value, F: Value>(
    function: impl Fn(A, B, C) -> (R, F) + Send + Sync + 'static,
) -> Operation {
    Operation {
        sources: [A::TYPE, B::TYPE, C::TYPE],
        result: R::TYPE,
        writes_lane_mask: F::TYPE == OperandType::LaneMask,
        execute: Box::new(move |registers, operands| run_lanes(&function, registers, operands)),
    }
}

pub fn ternary<A: Value, B: Value, C: Value, R: Value>(
    function: impl Fn(A, B, C) -> R + Send + Sync + 'static,
) -> Operation {
    with_lane_mask(move |a, b, c| (function(a, b, c), ()))
}

pub fn binary<A: Value, B: Value, R: Value>(function: impl Fn(A, B) -> R + Send + Sync + 'static) -> Operation {
    with_lane_mask(move |a, b, ()| (function(a, b), ()))
}

pub fn unary<A: Value, R: Value>(function: impl Fn(A) -> R + Send + Sync + 'static) -> Operation {
    with_lane_mask(move |a, (), ()| (function(a), ()))
}

pub fn compare<A: Value, B: Value>(function: impl Fn(A, B) -> bool + Send + Sync + 'static) -> Operation {
    with_lane_mask(move |a, b, ()| ((), function(a, b)))
}
