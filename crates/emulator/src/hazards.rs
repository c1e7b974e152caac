//! Detects dispatches that access the same bytes with no barrier between them, and scalar loads that could hit stale
//! cache lines.

use crate::error::EmulationError;
use crate::footprint::{ByteSet, Footprint};

#[derive(Default)]
pub struct HazardTracker {
    /// The dispatches since the last barrier or CPU wait, which real hardware could still be running.
    in_flight: Vec<(String, Footprint)>,
    /// The bytes written since the scalar cache was last invalidated. Writes never update that cache.
    stale_in_scalar_cache: ByteSet,
}

impl HazardTracker {
    pub fn check(&self, new: &Footprint) -> Result<(), EmulationError> {
        for (name, old) in &self.in_flight {
            let pairs = [
                ("read", &new.read, "write", &old.written),
                ("write", &new.written, "read", &old.read),
                ("write", &new.written, "write", &old.written),
            ];
            for (later_access, later_bytes, earlier_access, earlier_bytes) in pairs {
                if let Some(address) = later_bytes.find_overlap(earlier_bytes) {
                    return Err(EmulationError::Race {
                        address,
                        later_access,
                        earlier_pipeline: name.clone(),
                        earlier_access,
                    });
                }
            }
        }
        let stale = new.scalar_read.find_overlap(&self.stale_in_scalar_cache);
        stale.map_or(Ok(()), |address| Err(EmulationError::StaleScalarLoad { address }))
    }

    pub fn add_in_flight(&mut self, name: &str, footprint: Footprint) {
        self.in_flight.push((name.into(), footprint));
    }

    pub fn retire(&mut self, footprint: Footprint) {
        self.stale_in_scalar_cache.merge(footprint.written);
    }

    pub fn retire_all(&mut self) {
        for (_, footprint) in std::mem::take(&mut self.in_flight) {
            self.retire(footprint);
        }
    }

    pub fn invalidate_scalar_cache(&mut self) {
        self.stale_in_scalar_cache = ByteSet::default();
    }
}
