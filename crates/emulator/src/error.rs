//! The errors that stop an emulated run. Real hardware would not report most of them.

use derive_more::{Display, Error};

#[derive(Clone, Debug, Display, Error, PartialEq)]
pub enum EmulationError {
    #[display("an access to unmapped memory at {address:#x}")]
    UnmappedAddress { address: u64 },
    #[display("an out-of-bounds scalar load accesses unmapped memory at {address:#x}, as on GFX6 and GFX7")]
    ScalarLoadOutOfBounds { address: u64 },
    #[display(
        "a race at {address:#x}: {later_access} after {earlier_access} by {earlier_pipeline}, with no barrier between them"
    )]
    Race { address: u64, later_access: &'static str, earlier_pipeline: String, earlier_access: &'static str },
    #[display(
        "a stale scalar load at {address:#x}: the scalar cache has not been invalidated since the address was written"
    )]
    StaleScalarLoad { address: u64 },
    #[display("the emulator does not support {feature}")]
    Unsupported { feature: String },
    #[display("the GPU hangs: {reason}")]
    Hang { reason: &'static str },
}

impl EmulationError {
    pub(crate) fn unsupported(feature: impl Into<String>) -> Self {
        Self::Unsupported { feature: feature.into() }
    }

    pub(crate) fn with_location(self, location: impl Into<String>) -> LocatedError {
        LocatedError { error: self, location: location.into() }
    }
}

#[derive(Clone, Debug, Display, Error)]
#[display("{location}: {error}")]
pub struct LocatedError {
    pub error: EmulationError,
    /// The pipeline and instruction, or the PM4 packet.
    pub location: String,
}
