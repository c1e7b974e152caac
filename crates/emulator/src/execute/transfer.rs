//! Transfers data between VGPRs and host memory, for both vector memory and LDS instructions.

use std::sync::atomic::{AtomicU32, Ordering};

use super::wave::{Wave, iterate_lanes, map_lanes};
use crate::generation::WAVE_SIZE;
use crate::isa::OperandCode;
use crate::semantics::lanes::Vgpr;
use crate::semantics::memory::MemoryOp;

#[derive(Clone, Copy)]
pub struct DataTransfer {
    pub op: MemoryOp,
    /// None for a store, or for an atomic without return.
    pub destination: Option<OperandCode>,
    /// A store's data, or an atomic's two operands.
    pub data: [OperandCode; 2],
    /// XORed into each dword, to inject a fault.
    pub corruption_mask: u32,
}

#[repr(C, packed)]
struct Unaligned<T>(T);

/// Volatile, so that the compiler does not vectorize the reads into gather instructions, which are far slower.
#[inline(always)]
unsafe fn read_element(host: *mut u8, bytes: u32) -> u32 {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match bytes {
            1 => host.read_volatile().into(),
            2 => host.cast::<Unaligned<u16>>().read_volatile().0.into(),
            _ => host.cast::<Unaligned<u32>>().read_volatile().0,
        }
    }
}

#[inline(always)]
unsafe fn write_element(host: *mut u8, bytes: u32, value: u32) {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match bytes {
            1 => host.write(value as u8),
            2 => host.cast::<u16>().write_unaligned(value as u16),
            _ => host.cast::<u32>().write_unaligned(value),
        }
    }
}

impl DataTransfer {
    /// The fast path, for accesses that need no range check.
    ///
    /// # Safety
    /// For every lane, including inactive ones, `base` plus its offset must be valid for the transfer's size.
    #[inline(always)]
    pub unsafe fn transfer_unchecked(self, wave: &mut Wave, base: *mut u8, offsets: &Vgpr) {
        let host = |lane: usize, dword: usize| base.wrapping_add(offsets[lane] as usize + 4 * dword);
        let (MemoryOp::Load(element), Some(destination)) = (self.op, self.destination) else {
            // SAFETY: guaranteed by the caller.
            return unsafe { self.transfer_each_lane(wave, |lane, dword| Some(host(lane, dword))) };
        };
        for dword in 0..element.get_register_count() {
            // SAFETY: guaranteed by the caller. Each arm has a constant size, so that its loop has no branch.
            let loaded = unsafe {
                match element.bytes {
                    1 => map_lanes(|lane| read_element(host(lane, 0), 1)),
                    2 => map_lanes(|lane| read_element(host(lane, 0), 2)),
                    _ => map_lanes(|lane| read_element(host(lane, dword), 4)),
                }
            };
            self.write_back(wave, destination + dword as OperandCode, &loaded);
        }
    }

    #[inline(always)]
    fn write_back(self, wave: &mut Wave, register: OperandCode, loaded: &Vgpr) {
        match self.op {
            MemoryOp::Load(element) if element.bytes < 4 || self.corruption_mask != 0 => {
                let old = wave.get_vgpr(register);
                let merged = map_lanes(|lane| element.merge_load(loaded[lane] ^ self.corruption_mask, old[lane]));
                wave.write_vgpr(register, wave.get_exec(), &merged);
            }
            _ => wave.write_vgpr(register, wave.get_exec(), loaded),
        }
    }

    /// `host` returns the pointer to a lane's dword, or None if it is out of range, in which case a load returns 0.
    ///
    /// # Safety
    /// Every pointer that `host` returns must be valid for that dword's bytes.
    #[inline(always)]
    pub unsafe fn transfer_each_lane(self, wave: &mut Wave, mut host: impl FnMut(usize, usize) -> Option<*mut u8>) {
        for dword in 0..self.op.get_size().div_ceil(4) as usize {
            let mut loaded = [0; WAVE_SIZE];
            for lane in iterate_lanes(wave.get_exec()) {
                let Some(host) = host(lane, dword) else { continue };
                let data = |operand: usize| wave.get_vgpr(self.data[operand] + dword as OperandCode)[lane];
                // SAFETY: guaranteed by the caller. The hardware also ignores an atomic's low address bits.
                unsafe {
                    match self.op {
                        MemoryOp::Load(element) => loaded[lane] = read_element(host, element.bytes),
                        MemoryOp::Store(element) => {
                            write_element(host, element.bytes, element.extract_store(data(0)) ^ self.corruption_mask)
                        }
                        MemoryOp::Atomic(update) => {
                            let word = AtomicU32::from_ptr(host.map_addr(|address| address & !3).cast());
                            loaded[lane] = update_atomically(word, |old| update(old, data(0), data(1)));
                        }
                    }
                }
            }
            if let Some(destination) = self.destination {
                self.write_back(wave, destination + dword as OperandCode, &loaded);
            }
        }
    }
}

/// Returns the previous value. `AtomicU32::update` is newer than the workspace's `rust-version`.
#[inline(always)]
fn update_atomically(word: &AtomicU32, update: impl Fn(u32) -> u32) -> u32 {
    let mut old = word.load(Ordering::SeqCst);
    while let Err(current) = word.compare_exchange_weak(old, update(old), Ordering::SeqCst, Ordering::SeqCst) {
        old = current;
    }
    old
}
