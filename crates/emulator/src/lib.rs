//! A functional emulator of GFX6 to GFX9 Radeon GPUs, for compute shaders.
//!
//! From the outside in: [`kernel_driver`] stands for the amdgpu kernel driver, [`pm4`] parses a submission's packets,
//! `execute` runs a dispatch's waves, [`isa`] decodes their machine code, and `semantics` defines what each instruction
//! computes. `hazards` detects races, and [`timing`] turns the counters into the time estimate in the [`profile`].
//!
//! From the outside in: [`kernel_driver`] is what the amdgpu kernel driver offers, [`pm4`] reads the
//! commands that a submission holds, `execute` runs a dispatch's waves, [`isa`] decodes their
//! machine code, and `semantics` says what each instruction computes. `hazards` looks for races, and
//! [`timing`] turns what was counted into the estimate that the [`profile`] reports.

pub mod error;
mod execute;
pub mod fault_injection;
mod footprint;
pub mod generation;
mod gpu;
mod hazards;
pub mod isa;
pub mod kernel_driver;
pub mod memory;
pub mod pm4;
mod poison;
pub mod profile;
pub mod profile_table;
mod semantics;
pub mod settings;
pub mod timing;

pub use execute::is_supported;

/// Returns the `width` bits of `word` that start at bit `offset`.
#[inline(always)]
fn extract_bits(word: u32, offset: u32, width: u32) -> u32 {
    (word >> offset) & (u32::MAX >> (32 - width))
}

#[inline(always)]
fn test_bit(word: u32, position: u32) -> bool {
    extract_bits(word, position, 1) == 1
}

#[inline(always)]
fn join_dwords(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
