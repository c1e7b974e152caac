//! f16 conversions. They are branchless, so that a loop over the lanes vectorizes.

const F32_INFINITY: u32 = 0xff << 23;
const INFINITY: u32 = 0x7c00;
const QUIET_NAN: u32 = 0x7e00;
/// The difference between the f32 and f16 exponent biases.
const REBIAS: u32 = (127 - 15) << 23;
/// 2^-14, as f32 bits.
const SMALLEST_NORMAL: u32 = 113 << 23;
const DENORMAL_ULP: f32 = 1.0 / (1 << 24) as f32;

#[inline(always)]
pub fn f16_to_f32(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    let widened = match magnitude {
        ..0x400 => (magnitude as i32 as f32 * DENORMAL_ULP).to_bits(),
        INFINITY.. => magnitude << 13 | F32_INFINITY,
        _ => (magnitude << 13) + REBIAS,
    };
    f32::from_bits(widened | (bits & 0x8000) << 16)
}

/// Rounds to nearest even.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u32 {
    let magnitude = value.abs().to_bits();
    // At 0.5, an f32's ULP equals an f16 denormal's, so the addition rounds correctly.
    let denormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = magnitude.wrapping_sub(REBIAS).wrapping_add(0xfff + (magnitude >> 13 & 1)) >> 13;
    let finite = if magnitude < SMALLEST_NORMAL { denormal } else { normal.min(INFINITY) };
    // ACO moves arbitrary 16-bit values with `v_pack_b32_f16`, so a NaN must keep its payload.
    let payload = magnitude >> 13 & 0x3ff;
    let nan = if payload == 0 { QUIET_NAN } else { INFINITY | payload };
    (if magnitude > F32_INFINITY { nan } else { finite }) | value.to_bits() >> 16 & 0x8000
}

#[inline(always)]
pub fn f32_to_f16_rtz(value: f32) -> u32 {
    let nearest = f32_to_f16(value);
    nearest - u32::from(f16_to_f32(nearest).abs() > value.abs())
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn every_f16_round_trips_through_f32() {
        assert!((0..=0xffff).all(|bits| f32_to_f16_rtz(f16_to_f32(bits)) == bits));
    }

    #[test]
    fn conversions_match_the_half_crate() {
        for bits in (0..=u16::MAX).filter(|bits| !f16::from_bits(*bits).is_nan()) {
            let exact = f16::from_bits(bits).to_f32();
            assert_eq!(f16_to_f32(bits.into()).to_bits(), exact.to_bits());
            let next = f16::from_bits(bits + 1).to_f32();
            let tie = ((exact + next) / 2.0).to_bits();
            let near = [exact.to_bits(), tie.wrapping_sub(1), tie, tie + 1].map(f32::from_bits);
            for value in near.into_iter().filter(|value| value.is_finite()) {
                assert_eq!(f32_to_f16(value), u32::from(f16::from_f32(value).to_bits()), "{value}");
                assert_eq!(f32_to_f16_rtz(value), u32::from(bits), "{value}");
            }
        }
        assert_eq!([f32_to_f16(1e9), f32_to_f16_rtz(1e9), f32_to_f16(f32::NAN)], [INFINITY, 0x7bff, QUIET_NAN]);
    }
}
