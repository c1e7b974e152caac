//! The local data share (LDS): a workgroup's shared memory, and the DS instructions.

use rustc_hash::FxHashMap;

use super::transfer::DataTransfer;
use super::wave::{Wave, expand_mask, iterate_lanes, map_lanes};
use super::{Workgroup, cross_lane};
use crate::generation::WAVE_SIZE;
use crate::isa::{DsFields, M0, OperandCode};
use crate::semantics::lanes::Vgpr;
use crate::semantics::memory::{self, MemoryOp};
use crate::timing::LDS_LATENCY_CLOCKS;
use crate::{extract_bits, poison};

const BANK_COUNT: usize = 32;
const MAX_CACHED_PATTERNS: usize = 4096;
/// The corruption that a PS4 causes in a wide access is not documented, so this is an arbitrary detectable one.
const PS4_CORRUPTION_MASK: u32 = 0x8040_0000;

#[derive(Default)]
pub struct Lds {
    words: Vec<u32>,
    /// Caches `count_conflict_clocks` by the address pattern's hash, EXEC and the dword count.
    conflict_cache: FxHashMap<(u32, u64, u32), u64>,
}

impl Lds {
    pub fn reset(&mut self, bytes: u32, seed: u64) {
        self.words.resize(bytes as usize / 4, 0);
        poison::poison_memory(&mut self.words, seed);
    }

    /// A shader repeats a few address patterns at different offsets, and the offset does not affect conflicts.
    #[inline(always)]
    fn get_access_clocks(&mut self, addresses: &Vgpr, exec: u64, dword_count: u32) -> u64 {
        let first = addresses[0] / 4;
        let mixed = map_lanes(|lane| {
            ((addresses[lane] / 4).wrapping_sub(first) ^ (lane as u32) << 20).wrapping_mul(0x9e37_79b9)
        });
        let hash = mixed.iter().fold(0u32, |sum, word| sum.wrapping_add((word ^ word >> 15).wrapping_mul(0x85eb_ca6b)));
        if self.conflict_cache.len() > MAX_CACHED_PATTERNS {
            self.conflict_cache.clear();
        }
        *self
            .conflict_cache
            .entry((hash, exec, dword_count))
            .or_insert_with(|| count_conflict_clocks(addresses, exec, dword_count))
    }
}

/// One element of a DS instruction. The `read2` and `write2` forms have two.
#[derive(Clone, Copy)]
pub struct Access {
    transfer: DataTransfer,
    offset: u32,
}

pub enum DsInstruction {
    Access {
        address: OperandCode,
        first: Access,
        second: Option<Access>,
    },
    /// `ds_append` and `ds_consume`: adds `step` per active lane to a counter, and returns its old value.
    AppendConsume {
        fields: DsFields,
        step: i32,
    },
    Swizzle(DsFields),
    Bpermute(DsFields),
    Permute(DsFields),
}

/// Each half-wave takes one clock per distinct dword that it accesses in the most contended bank.
fn count_conflict_clocks(addresses: &Vgpr, exec: u64, dword_count: u32) -> u64 {
    // A wide access uses several banks per lane, so fewer lanes are served per clock.
    let lanes_per_pass = BANK_COUNT / dword_count.next_power_of_two() as usize;
    let count_pass_clocks = |first: usize| {
        let mut words = [0; BANK_COUNT];
        for lane in (first..first + lanes_per_pass).filter(|lane| exec >> lane & 1 == 1) {
            let word = addresses[lane] / 4;
            // Lanes that access the same dword share one broadcast.
            let is_broadcast = (first..lane).any(|other| exec >> other & 1 == 1 && addresses[other] / 4 == word);
            words[word as usize % BANK_COUNT] += u64::from(!is_broadcast);
        }
        words.into_iter().fold(1, u64::max)
    };
    (0..WAVE_SIZE).step_by(lanes_per_pass).map(count_pass_clocks).sum()
}

impl DsInstruction {
    pub fn bind(name: &str, fields: DsFields) -> Option<Self> {
        let DsFields { destination, address, data, offset, gds } = fields;
        match name {
            _ if gds => return None,
            "ds_swizzle_b32" => return (offset < 0xc000).then_some(Self::Swizzle(fields)),
            "ds_append" => return Some(Self::AppendConsume { fields, step: 1 }),
            "ds_consume" => return Some(Self::AppendConsume { fields, step: -1 }),
            "ds_bpermute_b32" => return Some(Self::Bpermute(fields)),
            "ds_permute_b32" => return Some(Self::Permute(fields)),
            _ => {}
        }
        let (op, offset_stride) = memory::parse_ds(name)?;
        let returns = matches!(op, MemoryOp::Load(_)) || name.contains("_rtn");
        let transfer = DataTransfer { op, destination: returns.then_some(destination), data, corruption_mask: 0 };
        let Some(unit) = offset_stride.map(|elements| elements * op.get_size()) else {
            return Some(Self::Access { address, first: Access { transfer, offset }, second: None });
        };
        let second_destination = returns.then_some(destination + op.get_size() as OperandCode / 4);
        Some(Self::Access {
            address,
            first: Access { transfer, offset: unit * extract_bits(offset, 0, 8) },
            second: Some(Access {
                transfer: DataTransfer { destination: second_destination, data: [data[1]; 2], ..transfer },
                offset: unit * extract_bits(offset, 8, 8),
            }),
        })
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, workgroup: &mut Workgroup<'_>) {
        let exec = wave.get_exec();
        let get_addressed_lane = |wave: &Wave, fields: &DsFields, lane: usize| {
            wave.get_vgpr(fields.address)[lane].wrapping_add(fields.offset) as usize / 4 % WAVE_SIZE
        };
        let mut clocks = 2;
        match self {
            Self::Access { address, first, second } => {
                let bases = *wave.get_vgpr(*address);
                clocks = 0;
                for access in [Some(first), second.as_ref()].into_iter().flatten() {
                    clocks += access.run(wave, workgroup, &bases);
                }
            }
            Self::AppendConsume { fields, step } => {
                let counter = workgroup.lds.words.get_mut(fields.offset as usize / 4);
                let old = counter.map_or(0, |counter| {
                    std::mem::replace(counter, counter.wrapping_add_signed(step * exec.count_ones() as i32))
                });
                wave.write_vgpr(fields.destination, exec, &[old; WAVE_SIZE]);
            }
            Self::Swizzle(fields) => {
                let source = |lane| cross_lane::get_swizzle_source(fields.offset, lane);
                wave.write_vgpr(
                    fields.destination,
                    exec,
                    &cross_lane::gather_lanes(wave.get_vgpr(fields.address), exec, source),
                );
            }
            Self::Bpermute(fields) => {
                let values = cross_lane::gather_lanes(wave.get_vgpr(fields.data[0]), exec, |lane| {
                    get_addressed_lane(wave, fields, lane)
                });
                wave.write_vgpr(fields.destination, exec, &values);
            }
            Self::Permute(fields) => {
                let mut values = [0; WAVE_SIZE];
                iterate_lanes(exec).for_each(|lane| {
                    values[get_addressed_lane(wave, fields, lane)] = wave.get_vgpr(fields.data[0])[lane]
                });
                wave.write_vgpr(fields.destination, exec, &values);
            }
        }
        workgroup.result.counters.lds += 1;
        workgroup.result.counters.lds_clocks += clocks;
        wave.clock.lgkmcnt.issue(wave.clock.now, LDS_LATENCY_CLOCKS, clocks);
    }
}

impl Access {
    /// Returns the clocks for which the access occupies the LDS.
    #[inline(always)]
    fn run(&self, wave: &mut Wave, workgroup: &mut Workgroup<'_>, bases: &Vgpr) -> u64 {
        let (mut transfer, bytes, chip) = (self.transfer, self.transfer.op.get_size(), workgroup.context.chip);
        if bytes > 8 {
            workgroup.result.counters.wide_lds += 1;
            transfer.corruption_mask = if chip.ps4_faults { PS4_CORRUPTION_MASK } else { 0 };
        }
        // The M0 limit also aligns each address down to the element size.
        let (bound, alignment) = match workgroup.context.arch.has_lds_m0_limit {
            true => (wave.read_sgpr(M0), !(bytes.next_power_of_two() - 1)),
            false => (u32::MAX, !0),
        };
        let limit = u64::from(bound.min(4 * workgroup.lds.words.len() as u32));
        let lane_masks = expand_mask(wave.get_exec());
        let addresses = map_lanes(|lane| bases[lane].wrapping_add(self.offset) & alignment & lane_masks[lane]);
        let base = workgroup.lds.words.as_mut_ptr().cast::<u8>();
        // SAFETY: both branches check every access against `limit`.
        unsafe {
            if u64::from(addresses.iter().fold(0, |highest, address| highest.max(*address))) + u64::from(bytes) <= limit
            {
                transfer.transfer_unchecked(wave, base, &addresses);
            } else {
                transfer.transfer_each_lane(wave, |lane, dword| {
                    let address = u64::from(addresses[lane]) + 4 * dword as u64;
                    (address + u64::from(bytes.min(4)) <= limit).then(|| base.add(address as usize))
                });
            }
        }
        match workgroup.context.counts_bank_conflicts {
            true => workgroup.lds.get_access_clocks(&addresses, wave.get_exec(), bytes.div_ceil(4)),
            false => 2 * u64::from(bytes.div_ceil(4)),
        }
    }
}
