//! The per-lane semantics of VALU instructions.

use std::f64::consts::TAU;

use super::CompareOp;
use super::half::{f16_to_f32, f32_to_f16_rtz};
use super::lanes::{DenormMode, Half, Operation, Value, binary, compare, ternary, unary, with_lane_mask};

pub fn find_operation(name: &str) -> Option<Operation> {
    find_comparison(name)
        .or_else(|| find_float::<f32>(name.strip_suffix("_f32")?))
        .or_else(|| find_float::<Half>(name.strip_suffix("_f16")?))
        .or_else(|| find_conversion(name))
        .or_else(|| find_integer(name))
        .or_else(|| find_integer16(name))
        .or_else(|| find_bitwise(name))
        .or_else(|| find_dot_product(name))
}

/// Returns the form of an integer instruction with its clamp bit set.
pub fn find_saturating(name: &str) -> Option<Operation> {
    Some(match name {
        "v_add_u32" => binary(u32::saturating_add),
        "v_sub_u32" => binary(u32::saturating_sub),
        "v_subrev_u32" => binary(|a: u32, b: u32| b.saturating_sub(a)),
        "v_add_i32" => binary(i32::saturating_add),
        "v_sub_i32" => binary(i32::saturating_sub),
        "v_add_u16" => binary(u16::saturating_add),
        "v_sub_u16" => binary(u16::saturating_sub),
        "v_add_i16" => binary(i16::saturating_add),
        "v_sub_i16" => binary(i16::saturating_sub),
        "v_add_co_u32" => with_lane_mask(|a: u32, b: u32, ()| (a.saturating_add(b), a.overflowing_add(b).1)),
        "v_sub_co_u32" => with_lane_mask(|a: u32, b: u32, ()| (a.saturating_sub(b), a < b)),
        "v_subrev_co_u32" => with_lane_mask(|a: u32, b: u32, ()| (b.saturating_sub(a), b < a)),
        "v_dot4_i32_i8" => ternary(|a, b, c: i32| c.saturating_add(dot4_i8(a, b))),
        "v_dot4_u32_u8" => ternary(|a, b, c: u32| c.saturating_add(dot4_u8(a, b))),
        _ => return None,
    })
}

/// Whether the instruction flushes denormals to zero regardless of the wave's mode.
pub fn flushes_denormals(name: &str) -> bool {
    ["v_mad", "v_mac"].iter().any(|start| name.starts_with(start))
}

fn find_comparison(name: &str) -> Option<Operation> {
    fn compare_as<T: Value + PartialOrd + 'static>(compare_op: CompareOp) -> Operation {
        compare(move |a: T, b: T| compare_op.evaluate(a, b))
    }
    let rest = name.strip_prefix("v_cmp_").or(name.strip_prefix("v_cmpx_"))?;
    let (compare_op, kind) = rest.split_once('_')?;
    match rest {
        "class_f32" => return Some(compare(|a: u32, classes: u32| classes >> classify_float(a, 8, 23) & 1 == 1)),
        "class_f16" => {
            return Some(compare(|a: u16, classes: u32| classes >> classify_float(a.into(), 5, 10) & 1 == 1));
        }
        _ => {}
    }
    let compare_op = CompareOp::parse(compare_op)?;
    Some(match kind {
        "f32" => compare_as::<f32>(compare_op),
        "f16" => compare_as::<Half>(compare_op),
        "u16" => compare_as::<u16>(compare_op),
        "i16" => compare_as::<i16>(compare_op),
        "u32" => compare_as::<u32>(compare_op),
        "i32" => compare_as::<i32>(compare_op),
        "u64" => compare_as::<u64>(compare_op),
        "i64" => compare_as::<i64>(compare_op),
        _ => return None,
    })
}

/// Returns the bit index for `v_cmp_class`: 0 and 1 are signalling and quiet NaNs, and 2 to 9 run from -inf to +inf.
#[inline(always)]
fn classify_float(bits: u32, exponent_bits: u32, fraction_bits: u32) -> u32 {
    let (exponent, fraction) =
        (crate::extract_bits(bits, fraction_bits, exponent_bits), crate::extract_bits(bits, 0, fraction_bits));
    let size = match (exponent, fraction) {
        (0, 0) => 0,
        (0, _) => 1,
        _ if exponent < (1 << exponent_bits) - 1 => 2,
        (_, 0) => 3,
        _ => return fraction >> (fraction_bits - 1),
    };
    if crate::test_bit(bits, exponent_bits + fraction_bits) { 5 - size } else { 6 + size }
}

/// Both f32 and f16 instructions are computed in f32.
trait Float: Value + 'static {
    const LARGEST_BELOW_ONE: f32;
    fn new(value: f32) -> Self;
    fn get(self) -> f32;
}

impl Float for f32 {
    const LARGEST_BELOW_ONE: f32 = 1f32.next_down();

    fn new(value: f32) -> Self {
        value
    }

    fn get(self) -> f32 {
        self
    }
}

impl Float for Half {
    const LARGEST_BELOW_ONE: f32 = 1.0 - 1.0 / 2048.0;

    fn new(value: f32) -> Self {
        Self(value)
    }

    fn get(self) -> f32 {
        self.0
    }
}

fn find_float<T: Float>(stem: &str) -> Option<Operation> {
    fn unary_float<T: Float>(function: impl Fn(f32) -> f32 + Send + Sync + 'static) -> Operation {
        unary(move |a: T| T::new(function(a.get())))
    }
    fn binary_float<T: Float>(function: impl Fn(f32, f32) -> f32 + Send + Sync + 'static) -> Operation {
        binary(move |a: T, b: T| T::new(function(a.get(), b.get())))
    }
    fn ternary_float<T: Float>(function: impl Fn(f32, f32, f32) -> f32 + Send + Sync + 'static) -> Operation {
        ternary(move |a: T, b: T, c: T| T::new(function(a.get(), b.get(), c.get())))
    }
    let round_product =
        |value: f32| T::from_bits(T::new(value).to_bits(DenormMode::FLUSHED), DenormMode::FLUSHED).get();
    // Direct3D 9 semantics: 0 times any value, including infinity and NaN, is 0.
    let mul_legacy = |a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
    let is_f32 = T::TYPE == f32::TYPE;
    Some(match stem {
        "v_add" => binary_float::<T>(|a, b| a + b),
        "v_sub" => binary_float::<T>(|a, b| a - b),
        "v_subrev" => binary_float::<T>(|a, b| b - a),
        "v_mul" => binary_float::<T>(|a, b| a * b),
        "v_mul_legacy" => binary_float::<T>(mul_legacy),
        "v_mad_legacy" | "v_mac_legacy" if is_f32 => {
            ternary_float::<T>(move |a, b, c| round_product(mul_legacy(a, b)) + c)
        }
        "v_mad" | "v_mac" | "v_madak" | "v_madmk" | "v_mad_legacy" => {
            ternary_float::<T>(move |a, b, c| round_product(a * b) + c)
        }
        "v_fma" | "v_fmac" | "v_fma_legacy" => ternary_float::<T>(f32::mul_add),
        "v_min" => binary_float::<T>(f32::min),
        "v_max" => binary_float::<T>(f32::max),
        "v_min_legacy" => binary_float::<T>(|a, b| if a < b { a } else { b }),
        "v_max_legacy" => binary_float::<T>(|a, b| if a >= b { a } else { b }),
        "v_min3" => ternary_float::<T>(|a, b, c| a.min(b).min(c)),
        "v_max3" => ternary_float::<T>(|a, b, c| a.max(b).max(c)),
        "v_med3" => ternary_float::<T>(|a, b, c| match a.is_nan() | b.is_nan() | c.is_nan() {
            true => a.min(b).min(c),
            false => a.min(b).max(a.max(b).min(c)),
        }),
        "v_floor" => unary_float::<T>(f32::floor),
        "v_ceil" => unary_float::<T>(f32::ceil),
        "v_trunc" => unary_float::<T>(f32::trunc),
        "v_rndne" => unary_float::<T>(f32::round_ties_even),
        "v_fract" => unary_float::<T>(|a| (a - a.floor()).clamp(0.0, T::LARGEST_BELOW_ONE)),
        "v_rcp" | "v_rcp_iflag" => unary_float::<T>(f32::recip),
        "v_sqrt" => unary_float::<T>(f32::sqrt),
        "v_rsq" => unary_float::<T>(|a| a.sqrt().recip()),
        "v_exp" => unary_float::<T>(f32::exp2),
        "v_log" => unary_float::<T>(f32::log2),
        "v_sin" => unary_float::<T>(|revolutions| (f64::from(revolutions.fract()) * TAU).sin() as f32),
        "v_cos" => unary_float::<T>(|revolutions| (f64::from(revolutions.fract()) * TAU).cos() as f32),
        "v_frexp_mant" => unary_float::<T>(|a| ldexp(a, -frexp_exponent(a))),
        "v_ldexp" if is_f32 => binary(ldexp),
        "v_ldexp" => binary(|a: Half, exponent: i16| Half(ldexp(a.0, exponent.into()))),
        _ => return None,
    })
}

#[inline(always)]
fn ldexp(value: f32, exponent: i32) -> f32 {
    (f64::from(value) * f64::from_bits(((1023 + exponent.clamp(-500, 500)) as u64) << 52)) as f32
}

/// The exponent of `frexp`, for a mantissa in [0.5, 1).
#[inline(always)]
fn frexp_exponent(value: f32) -> i32 {
    if value == 0.0 || !value.is_finite() { 0 } else { (f64::from(value.abs()).to_bits() >> 52) as i32 - 1022 }
}

fn find_conversion(name: &str) -> Option<Operation> {
    if let Some(byte) = name.strip_prefix("v_cvt_f32_ubyte") {
        let offset = 8 * byte.parse::<u32>().ok()?;
        return Some(unary(move |a: u32| (a >> offset & 0xff) as i32 as f32));
    }
    Some(match name {
        "v_cvt_f32_i32" => unary(|a: i32| a as f32),
        "v_cvt_f32_u32" => unary(|a: u32| a as f32),
        "v_cvt_i32_f32" => unary(|a: f32| a as i32),
        "v_cvt_u32_f32" => unary(|a: f32| a as u32),
        "v_cvt_flr_i32_f32" => unary(|a: f32| a.floor() as i32),
        "v_cvt_rpi_i32_f32" => unary(|a: f32| (a + 0.5).floor() as i32),
        "v_cvt_off_f32_i4" => unary(|a: i32| (a << 28 >> 28) as f32 / 16.0),
        "v_cvt_f16_f32" => unary(Half),
        "v_cvt_f32_f16" => unary(|a: Half| a.0),
        "v_cvt_f16_i16" => unary(|a: i16| Half(a.into())),
        "v_cvt_f16_u16" => unary(|a: u16| Half(a.into())),
        "v_cvt_i16_f16" => unary(|a: Half| a.0 as i16),
        "v_cvt_u16_f16" => unary(|a: Half| a.0 as u16),
        "v_cvt_pkrtz_f16_f32" => binary(|a: f32, b: f32| f32_to_f16_rtz(a) | f32_to_f16_rtz(b) << 16),
        "v_cvt_pk_u16_u32" => binary(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        "v_cvt_pk_i16_i32" => {
            binary(|a: i32, b: i32| a.clamp(-0x8000, 0x7fff) & 0xffff | b.clamp(-0x8000, 0x7fff) << 16)
        }
        "v_pack_b32_f16" => binary(|a: Half, b: Half| f32_to_f16_rtz(a.0) | f32_to_f16_rtz(b.0) << 16),
        "v_frexp_exp_i32_f32" => unary(frexp_exponent),
        "v_frexp_exp_i16_f16" => unary(|a: Half| frexp_exponent(a.0) as i16),
        _ => return None,
    })
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | carry & (sum == a))
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | borrow & (a == b))
}

#[inline(always)]
fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

fn find_integer(name: &str) -> Option<Operation> {
    let (u24, i24) = (|a: u32| a & 0xff_ffff, |a: i32| a << 8 >> 8);
    Some(match name {
        "v_add_u32" | "v_add_i32" => binary(u32::wrapping_add),
        "v_sub_u32" | "v_sub_i32" => binary(u32::wrapping_sub),
        "v_subrev_u32" => binary(|a: u32, b: u32| b.wrapping_sub(a)),
        "v_add_co_u32" => with_lane_mask(|a, b, ()| add_with_carry(a, b, false)),
        "v_sub_co_u32" => with_lane_mask(|a, b, ()| subtract_with_borrow(a, b, false)),
        "v_subrev_co_u32" => with_lane_mask(|a, b, ()| subtract_with_borrow(b, a, false)),
        "v_addc_co_u32" => with_lane_mask(add_with_carry),
        "v_subb_co_u32" => with_lane_mask(subtract_with_borrow),
        "v_subbrev_co_u32" => with_lane_mask(|a, b, borrow| subtract_with_borrow(b, a, borrow)),
        "v_add3_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "v_lshl_add_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "v_add_lshl_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        "v_xad_u32" => ternary(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "v_sad_u32" => ternary(|a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c)),
        "v_sad_u8" => ternary(|a: u32, b: u32, c: u32| {
            a.to_le_bytes()
                .into_iter()
                .zip(b.to_le_bytes())
                .fold(c, |sum, (a, b)| sum.wrapping_add(a.abs_diff(b).into()))
        }),
        "v_mul_lo_u32" | "v_mul_lo_i32" => binary(u32::wrapping_mul),
        "v_mul_hi_u32" => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "v_mul_hi_i32" => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "v_mul_u32_u24" => binary(move |a, b| u24(a).wrapping_mul(u24(b))),
        "v_mul_i32_i24" => binary(move |a, b| i24(a).wrapping_mul(i24(b))),
        "v_mul_hi_u32_u24" => binary(move |a, b| ((u64::from(u24(a)) * u64::from(u24(b))) >> 32) as u32),
        "v_mul_hi_i32_i24" => binary(move |a, b| ((i64::from(i24(a)) * i64::from(i24(b))) >> 32) as i32),
        "v_mad_u32_u24" => ternary(move |a, b, c: u32| u24(a).wrapping_mul(u24(b)).wrapping_add(c)),
        "v_mad_i32_i24" => ternary(move |a, b, c: i32| i24(a).wrapping_mul(i24(b)).wrapping_add(c)),
        "v_mad_u32_u16" => ternary(|a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        "v_mad_i32_i16" => ternary(|a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        "v_mad_u64_u32" => with_lane_mask(|a: u32, b: u32, c: u64| c.overflowing_add(u64::from(a) * u64::from(b))),
        "v_mad_i64_i32" => with_lane_mask(|a: i32, b: i32, c: i64| c.overflowing_add(i64::from(a) * i64::from(b))),
        _ => {
            return find_min_max::<u32>(name.strip_suffix("_u32"))
                .or_else(|| find_min_max::<i32>(name.strip_suffix("_i32")));
        }
    })
}

fn find_min_max<T: Value + Ord + 'static>(stem: Option<&str>) -> Option<Operation> {
    Some(match stem? {
        "v_min" => binary(T::min),
        "v_max" => binary(T::max),
        "v_min3" => ternary(|a: T, b: T, c: T| a.min(b).min(c)),
        "v_max3" => ternary(|a: T, b: T, c: T| a.max(b).max(c)),
        "v_med3" => ternary(median::<T>),
        _ => return None,
    })
}

fn find_integer16(name: &str) -> Option<Operation> {
    Some(match name {
        "v_add_u16" | "v_add_i16" => binary(u16::wrapping_add),
        "v_sub_u16" | "v_sub_i16" => binary(u16::wrapping_sub),
        "v_subrev_u16" => binary(|a: u16, b: u16| b.wrapping_sub(a)),
        "v_mul_lo_u16" => binary(u16::wrapping_mul),
        "v_mad_u16" | "v_mad_i16" | "v_mad_legacy_u16" | "v_mad_legacy_i16" => {
            ternary(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        "v_lshlrev_b16" => binary(|shift: u16, a: u16| a.wrapping_shl(shift.into())),
        "v_lshrrev_b16" => binary(|shift: u16, a: u16| a.wrapping_shr(shift.into())),
        "v_ashrrev_i16" => binary(|shift: u16, a: i16| a.wrapping_shr(shift.into())),
        _ => {
            return find_min_max::<u16>(name.strip_suffix("_u16"))
                .or_else(|| find_min_max::<i16>(name.strip_suffix("_i16")));
        }
    })
}

#[inline(always)]
fn get_bit_mask(count: u32) -> u32 {
    1u32.wrapping_shl(count) - 1
}

/// One result byte of `v_perm_b32`: a source byte, a replicated sign bit, or a constant.
#[inline(always)]
fn select_byte(bytes: u64, selector: u8) -> u8 {
    match u32::from(selector) {
        byte @ 0..8 => (bytes >> (8 * byte)) as u8,
        sign @ 8..12 => ((bytes >> (16 * (sign - 8) + 15)) as u8 & 1) * 0xff,
        12 => 0,
        _ => 0xff,
    }
}

fn find_bitwise(name: &str) -> Option<Operation> {
    let or_minus_one = |position: u32| if position == 32 { u32::MAX } else { position };
    Some(match name {
        "v_mov_b32" | "v_movrels_b32" | "v_movreld_b32" | "v_movrelsd_b32" => unary(|a: u32| a),
        "v_cndmask_b32" => ternary(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "v_not_b32" => unary(|a: u32| !a),
        "v_and_b32" => binary(|a: u32, b: u32| a & b),
        "v_or_b32" => binary(|a: u32, b: u32| a | b),
        "v_xor_b32" => binary(|a: u32, b: u32| a ^ b),
        "v_xnor_b32" => binary(|a: u32, b: u32| !(a ^ b)),
        "v_or3_b32" => ternary(|a: u32, b: u32, c: u32| a | b | c),
        "v_and_or_b32" => ternary(|a: u32, b: u32, c: u32| a & b | c),
        "v_lshl_or_b32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "v_lshl_b32" => binary(u32::wrapping_shl),
        "v_lshr_b32" => binary(u32::wrapping_shr),
        "v_ashr_i32" => binary(i32::wrapping_shr),
        "v_lshlrev_b32" => binary(|shift: u32, a: u32| a.wrapping_shl(shift)),
        "v_lshrrev_b32" => binary(|shift: u32, a: u32| a.wrapping_shr(shift)),
        "v_ashrrev_i32" => binary(|shift: u32, a: i32| a.wrapping_shr(shift)),
        "v_lshl_b64" => binary(u64::wrapping_shl),
        "v_lshr_b64" => binary(u64::wrapping_shr),
        "v_ashr_i64" => binary(i64::wrapping_shr),
        "v_lshlrev_b64" => binary(|shift: u32, a: u64| a.wrapping_shl(shift)),
        "v_lshrrev_b64" => binary(|shift: u32, a: u64| a.wrapping_shr(shift)),
        "v_ashrrev_i64" => binary(|shift: u32, a: i64| a.wrapping_shr(shift)),
        "v_bfe_u32" => ternary(|a: u32, offset: u32, width: u32| a.wrapping_shr(offset) & get_bit_mask(width)),
        "v_bfe_i32" => ternary(|a: i32, offset: u32, width: u32| {
            let unused = width.wrapping_neg();
            if width.is_multiple_of(32) { 0 } else { a.wrapping_shr(offset).wrapping_shl(unused).wrapping_shr(unused) }
        }),
        "v_bfi_b32" => ternary(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "v_bfm_b32" => binary(|width: u32, offset: u32| get_bit_mask(width).wrapping_shl(offset)),
        "v_bfrev_b32" => unary(u32::reverse_bits),
        "v_alignbit_b32" => {
            ternary(|high: u32, low: u32, shift: u32| (crate::join_dwords(low, high) >> (shift % 32)) as u32)
        }
        "v_alignbyte_b32" => {
            ternary(|high: u32, low: u32, shift: u32| (crate::join_dwords(low, high) >> (shift % 4 * 8)) as u32)
        }
        "v_perm_b32" => ternary(|high: u32, low: u32, selectors: u32| {
            u32::from_le_bytes(
                selectors.to_le_bytes().map(|selector| select_byte(crate::join_dwords(low, high), selector)),
            )
        }),
        "v_bcnt_u32_b32" => binary(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        // The third source is the lane's mask of the lower-numbered lanes.
        "v_mbcnt_lo_u32_b32" | "v_mbcnt_hi_u32_b32" => {
            ternary(|a: u32, b: u32, below: u32| (a & below).count_ones().wrapping_add(b))
        }
        "v_ffbh_u32" => unary(move |a: u32| or_minus_one(a.leading_zeros())),
        "v_ffbh_i32" => unary(move |a: i32| or_minus_one((a ^ a >> 31).leading_zeros())),
        "v_ffbl_b32" => unary(move |a: u32| or_minus_one(a.trailing_zeros())),
        _ => return None,
    })
}

#[inline(always)]
fn dot4_i8(a: i32, b: i32) -> i32 {
    [0, 8, 16, 24].into_iter().map(|shift| (a << shift >> 24) * (b << shift >> 24)).sum()
}

#[inline(always)]
fn dot4_u8(a: u32, b: u32) -> u32 {
    [0, 8, 16, 24].into_iter().map(|shift| (a << shift >> 24) * (b << shift >> 24)).sum()
}

fn find_dot_product(name: &str) -> Option<Operation> {
    Some(match name {
        "v_dot4_i32_i8" => ternary(|a, b, c: i32| c.wrapping_add(dot4_i8(a, b))),
        "v_dot4_u32_u8" => ternary(|a, b, c: u32| c.wrapping_add(dot4_u8(a, b))),
        "v_dot2_f32_f16" => ternary(|a: u32, b: u32, c: f32| {
            f16_to_f32(a) * f16_to_f32(b) + f16_to_f32(a >> 16) * f16_to_f32(b >> 16) + c
        }),
        _ => return None,
    })
}
