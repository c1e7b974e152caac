//! The GPU's virtual address space.

use serde::{Deserialize, Serialize};

use crate::error::EmulationError;

/// GFX9's high addresses are sign-extended in some fields and not in others.
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MemoryDomain {
    Vram,
    /// Write-combined system memory.
    UncachedGtt,
    /// System memory that is snooped in the CPU's caches.
    CachedGtt,
}

#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub address: u64,
    pub bytes: u64,
    pub host: *mut u8,
    pub domain: MemoryDomain,
}

impl Mapping {
    pub(crate) fn contains(&self, start: u64, end: u64) -> bool {
        start >= self.address && end <= self.address + self.bytes
    }

    pub(crate) fn get_host_pointer(&self, address: u64) -> *mut u8 {
        self.host.wrapping_add(address.wrapping_sub(self.address) as usize)
    }
}

/// Mappings, sorted by address.
#[derive(Default)]
pub struct AddressSpace(Vec<Mapping>);

// SAFETY: `map` requires memory that any thread may read and write.
unsafe impl Send for AddressSpace {}
// SAFETY: as above. A data race between waves is the shader's own, as on real hardware.
unsafe impl Sync for AddressSpace {}

impl AddressSpace {
    /// # Safety
    /// `mapping.host` must be 4-byte aligned, and writable from any thread until it is unmapped.
    pub unsafe fn map(&mut self, mut mapping: Mapping) {
        mapping.address &= ADDRESS_MASK;
        self.unmap(|old| old.address < mapping.address + mapping.bytes && mapping.address < old.address + old.bytes);
        self.0.insert(self.0.partition_point(|other| other.address < mapping.address), mapping);
    }

    pub fn unmap(&mut self, predicate: impl Fn(&Mapping) -> bool) {
        self.0.retain(|mapping| !predicate(mapping));
    }

    pub(crate) fn find_mapping(&self, address: u64) -> Option<&Mapping> {
        let index = self.0.partition_point(|mapping| mapping.address <= address);
        self.0[..index].last().filter(|mapping| mapping.contains(address, address + 1))
    }

    /// Returns the host pointer for `bytes` bytes at `address`, which must be within one mapping.
    pub(crate) fn translate(&self, address: u64, bytes: u64) -> Result<*mut u8, EmulationError> {
        let address = address & ADDRESS_MASK;
        match self.find_mapping(address) {
            Some(mapping) if mapping.contains(address, address + bytes) => Ok(mapping.get_host_pointer(address)),
            Some(mapping) => Err(EmulationError::UnmappedAddress { address: mapping.address + mapping.bytes }),
            None => Err(EmulationError::UnmappedAddress { address }),
        }
    }

    /// The caller must not hold the slice across a write to it.
    pub(crate) fn read_dwords(&self, address: u64, count: usize) -> Result<&[u32], EmulationError> {
        let host = self.translate(address & !3, 4 * count as u64)?;
        // SAFETY: the range is within one mapping, and is aligned.
        Ok(unsafe { std::slice::from_raw_parts(host.cast(), count) })
    }

    /// Like `read_dwords`, up to the end of the mapping.
    pub(crate) fn read_to_end(&self, address: u64) -> Result<&[u32], EmulationError> {
        let mapping = self.find_mapping(address & ADDRESS_MASK).ok_or(EmulationError::UnmappedAddress { address })?;
        self.read_dwords(address, ((mapping.address + mapping.bytes - (address & ADDRESS_MASK)) / 4) as usize)
    }

    pub(crate) fn write(&self, address: u64, words: &[u32]) -> Result<(), EmulationError> {
        let bytes = size_of_val(words);
        // SAFETY: the range is within one mapping.
        unsafe { self.translate(address, bytes as u64)?.copy_from(words.as_ptr().cast(), bytes) };
        Ok(())
    }
}
