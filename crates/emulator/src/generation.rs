//! The GPU generations that the emulator implements, and their `ArchInfo` from the hardware catalog.

use oldiron_hardware::arch::{ArchInfo, find_arch};
use serde::{Deserialize, Serialize};

/// The lanes of a wave. A constant, so that the loops over them vectorize.
pub const WAVE_SIZE: usize = 64;
/// A constant, so that one `u64` can hold a bit for each byte of a line.
pub const CACHE_LINE_BYTES: u64 = u64::BITS as u64;

/// Selects the instruction encodings, in the order of the columns of `opcodes.txt`.
///
/// It is deliberately not `Ord`: test a property of [`Self::get_arch`], or match exhaustively.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    /// Vega 20: GFX9 with dot products.
    Gfx906,
}

impl Generation {
    pub fn get_arch(self) -> &'static ArchInfo {
        let name = match self {
            Self::Gfx6 => "gfx6",
            Self::Gfx7 => "gfx7",
            Self::Gfx8 => "gfx8",
            Self::Gfx9 => "gfx9",
            Self::Gfx906 => "gfx906",
        };
        find_arch(name).expect("architectures.yaml has an entry for every Generation")
    }
}

/// Rejects an architecture that differs from the compile-time constants.
pub fn check_arch(arch: &ArchInfo) -> Result<(), String> {
    for (field, actual, expected) in
        [("wave_size", arch.wave_size, WAVE_SIZE as u64), ("l2_line_bytes", arch.l2_line_bytes, CACHE_LINE_BYTES)]
    {
        if u64::from(actual) != expected {
            return Err(format!("the architecture's {field} is {actual}, but the emulator supports only {expected}"));
        }
    }
    Ok(())
}
