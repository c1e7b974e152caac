//! The poison values in uninitialized registers, LDS and memory.

/// A NaN both as one f32 and as two f16, so that it propagates even through a multiplication by 0.
const NAN_BITS: u32 = 0x7fc0_7e00;

pub fn poison_memory(words: &mut [u32], seed: u64) {
    let mut state = fastrand::Rng::with_seed(seed).u32(..);
    for word in words {
        *word = state | NAN_BITS;
        state = state.wrapping_add(0x9e37_79b9);
    }
}
