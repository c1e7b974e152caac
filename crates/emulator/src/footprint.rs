//! The exact bytes that a dispatch read and wrote.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::generation::CACHE_LINE_BYTES;

/// Buffers are mapped in units of 4 KiB, so each such range belongs to one buffer.
const LINES_PER_GPU_PAGE: u64 = 4096 / CACHE_LINE_BYTES;
const LINES_PER_PAGE: usize = 512;
const PAGE_BYTES: u64 = LINES_PER_PAGE as u64 * CACHE_LINE_BYTES;

/// One element per cache line, with one bit per byte.
type PageBitmap = [u64; LINES_PER_PAGE];

#[derive(Clone, Default)]
pub struct ByteSet(FxHashMap<u64, Box<PageBitmap>>);

fn get_line_index(address: u64) -> usize {
    (address / CACHE_LINE_BYTES) as usize % LINES_PER_PAGE
}

impl ByteSet {
    fn get_page_mut(&mut self, address: u64) -> &mut PageBitmap {
        self.0.entry(address / PAGE_BYTES).or_insert_with(|| Box::new([0; LINES_PER_PAGE]))
    }

    pub fn insert_range(&mut self, mut address: u64, bytes: u64) {
        let end = address + bytes;
        while address < end {
            let length = (end - address).min(CACHE_LINE_BYTES - address % CACHE_LINE_BYTES);
            self.get_page_mut(address)[get_line_index(address)] |=
                u64::MAX >> (CACHE_LINE_BYTES - length) << (address % CACHE_LINE_BYTES);
            address += length;
        }
    }

    /// Like `insert_range` for each address, with one lookup per run of addresses in the same page. `bytes` is from 1
    /// to `CACHE_LINE_BYTES`.
    pub fn insert_ranges(&mut self, addresses: &[u64], bytes: u64) {
        let byte_mask = u64::MAX >> (CACHE_LINE_BYTES - bytes);
        let mut remaining = addresses;
        while let Some(&first) = remaining.first() {
            let start = first - first % PAGE_BYTES;
            let page = self.get_page_mut(first);
            let mut inserted_count = 0;
            for &address in remaining.iter().take_while(|address| address.wrapping_sub(start) <= PAGE_BYTES - bytes) {
                page[get_line_index(address)] |= byte_mask << (address % CACHE_LINE_BYTES);
                if address % CACHE_LINE_BYTES + bytes > CACHE_LINE_BYTES {
                    page[get_line_index(address + CACHE_LINE_BYTES)] |=
                        byte_mask >> (CACHE_LINE_BYTES - address % CACHE_LINE_BYTES);
                }
                inserted_count += 1;
            }
            if inserted_count == 0 {
                self.insert_range(first, bytes);
            }
            remaining = &remaining[inserted_count.max(1)..];
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (page_index, page) in other.0 {
            match self.0.entry(page_index) {
                Entry::Vacant(entry) => drop(entry.insert(page)),
                Entry::Occupied(mut existing) => {
                    existing.get_mut().iter_mut().zip(*page).for_each(|(existing, new)| *existing |= new)
                }
            }
        }
    }

    /// Returns the lowest address that is in both sets.
    pub fn find_overlap(&self, other: &Self) -> Option<u64> {
        let (small, large) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        let find_in_page = |page_index: &u64, page: &PageBitmap| {
            let intersection = page.iter().zip(large.0.get(page_index)?.iter()).map(|(a, b)| a & b);
            let (line, bytes) = (0..).zip(intersection).find(|(_, bytes)| *bytes != 0)?;
            Some(page_index * PAGE_BYTES + line * CACHE_LINE_BYTES + u64::from(bytes.trailing_zeros()))
        };
        small.0.iter().filter_map(|(page_index, page)| find_in_page(page_index, page)).min()
    }

    /// For each 4 KiB range that was accessed, returns its address and the total size of its accessed cache lines.
    pub fn list_traffic(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().flat_map(|(page_index, page)| {
            (0..).zip(page.chunks(LINES_PER_GPU_PAGE as usize)).filter_map(move |(chunk_index, lines)| {
                let line_count = lines.iter().filter(|line| **line != 0).count() as u64;
                (line_count > 0).then_some((
                    page_index * PAGE_BYTES + chunk_index * LINES_PER_GPU_PAGE * CACHE_LINE_BYTES,
                    line_count * CACHE_LINE_BYTES,
                ))
            })
        })
    }
}

#[derive(Default)]
pub struct Footprint {
    pub read: ByteSet,
    /// After the dispatch has ended, `read` includes these too.
    pub scalar_read: ByteSet,
    pub written: ByteSet,
}

impl Footprint {
    pub fn merge(&mut self, other: Self) {
        self.read.merge(other.read);
        self.scalar_read.merge(other.scalar_read);
        self.written.merge(other.written);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn contains_exactly_the_inserted_bytes(offsets in prop::collection::vec(0..300u64, 1..8), bytes in 1..=16u64) {
            let near_page_end = PAGE_BYTES - 150;
            let addresses = Vec::from_iter(offsets.iter().map(|offset| near_page_end + offset));
            let mut set = ByteSet::default();
            set.insert_ranges(&addresses, bytes);
            for byte in near_page_end..near_page_end + 320 {
                let mut probe = ByteSet::default();
                probe.insert_range(byte, 1);
                let expected = addresses.iter().any(|first| (*first..first + bytes).contains(&byte));
                prop_assert_eq!(set.find_overlap(&probe), expected.then_some(byte));
            }
        }
    }
}
