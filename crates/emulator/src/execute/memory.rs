//! SMEM, MUBUF and FLAT instructions: address calculation, range checks and footprints.

use oldiron_hardware::arch::ArchInfo;

use super::Workgroup;
use super::scalar::Operand;
use super::transfer::DataTransfer;
use super::wave::{Wave, expand_mask, map_lanes};
use crate::error::EmulationError;
use crate::generation::{CACHE_LINE_BYTES, WAVE_SIZE};
use crate::isa::{Addressing, DecodedInstruction, Encoding, FLAT_SCRATCH, OperandCode, SmemFields, VmemFields};
use crate::memory::ADDRESS_MASK;
use crate::semantics::OperandType;
use crate::semantics::lanes::Vgpr;
use crate::semantics::memory::{self, MemoryOp};
use crate::timing::{SMEM_LATENCY_CLOCKS, get_memory_latency};
use crate::{extract_bits, join_dwords, test_bit};

/// A buffer resource descriptor (V#), held in four SGPRs.
struct BufferDescriptor {
    base: u64,
    stride: u32,
    num_records: u32,
    /// `SWIZZLE_ENABLE` with `ADD_TID_ENABLE`: the lanes' dwords are interleaved, and there is no range check.
    is_scratch: bool,
}

impl BufferDescriptor {
    #[inline(always)]
    fn read(wave: &Wave, first: OperandCode) -> Self {
        let second = wave.read_sgpr(first + 1);
        Self {
            base: wave.read_sgpr_pair(first) & ADDRESS_MASK,
            stride: extract_bits(second, 16, 14),
            num_records: wave.read_sgpr(first + 2),
            is_scratch: test_bit(second, 31) && test_bit(wave.read_sgpr(first + 3), 23),
        }
    }
}

pub struct SmemLoad {
    fields: SmemFields,
    dword_count: usize,
    is_buffer_load: bool,
}

impl SmemLoad {
    pub fn bind(name: &str, fields: SmemFields) -> Option<Self> {
        let (prefix, count) =
            name.split_once("load_dword").filter(|(prefix, _)| ["s_", "s_buffer_"].contains(prefix))?;
        let dword_count = count.strip_prefix('x').map_or(Ok(1), str::parse).ok()?;
        Some(Self { fields, dword_count, is_buffer_load: prefix == "s_buffer_" })
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, workgroup: &mut Workgroup<'_>) -> Result<(), EmulationError> {
        let SmemFields { destination, base, offset_register, offset } = self.fields;
        let offset = u64::from(offset_register.map_or(0, |code| wave.read_sgpr(code))).wrapping_add_signed(offset) & !3;
        let address = wave.read_sgpr_pair(base).wrapping_add(offset) & ADDRESS_MASK & !3;
        let mut in_range_count = self.dword_count;
        if self.is_buffer_load {
            let BufferDescriptor { stride, num_records, .. } = BufferDescriptor::read(wave, base);
            let size = u64::from(num_records) * u64::from(stride.max(1));
            in_range_count = in_range_count.min((size.saturating_sub(offset) / 4) as usize);
            if in_range_count < self.dword_count && workgroup.context.arch.has_smem_oob_access_bug {
                for address in (0..self.dword_count as u64).map(|dword| address + 4 * dword) {
                    workgroup
                        .context
                        .memory
                        .translate(address, 4)
                        .map_err(|_| EmulationError::ScalarLoadOutOfBounds { address })?;
                }
            }
        }
        let registers = &mut wave.sgprs[destination.into()..][..self.dword_count];
        registers[in_range_count..].fill(0);
        if in_range_count > 0 {
            registers[..in_range_count].copy_from_slice(workgroup.context.memory.read_dwords(address, in_range_count)?);
            workgroup.result.footprint.scalar_read.insert_range(address, 4 * in_range_count as u64);
        }
        // The scalar cache returns four dwords per clock.
        let clocks = self.dword_count.div_ceil(4) as u64;
        workgroup.result.counters.smem += 1;
        workgroup.result.counters.smem_clocks += clocks;
        wave.clock.lgkmcnt.issue(wave.clock.now, SMEM_LATENCY_CLOCKS, clocks);
        Ok(())
    }
}

pub struct VmemInstruction {
    access: DataTransfer,
    fields: VmemFields,
    scalar_offset: Operand,
    is_flat: bool,
}

/// Each lane accesses `base` plus its offset. The range check compares the offset with `limit`.
struct LaneAddresses {
    base: u64,
    offsets: [u64; WAVE_SIZE],
    limit: u64,
    is_scratch: bool,
}

impl LaneAddresses {
    /// Scratch memory interleaves the dwords of a wave's lanes.
    fn get_address(&self, lane: usize, dword: usize) -> u64 {
        let offset = self.offsets[lane].wrapping_add(4 * dword as u64);
        let offset =
            if self.is_scratch { 4 * (offset / 4 * WAVE_SIZE as u64 + lane as u64) + offset % 4 } else { offset };
        self.base.wrapping_add(offset) & ADDRESS_MASK
    }
}

/// The clocks spent in the texture addresser (TA) and the L1 cache. They process 16 lanes per clock if every quad
/// accesses consecutive dwords and otherwise 4, and at most one cache line per clock.
#[inline(always)]
fn count_address_clocks(offsets: &Vgpr, bytes: u32) -> u64 {
    let (mut line_count, mut scattered) = (1, 0);
    for lane in 1..WAVE_SIZE {
        line_count += u32::from((offsets[lane] ^ offsets[lane - 1]) >= CACHE_LINE_BYTES as u32);
        scattered |= u32::from(lane % 4 != 0) & u32::from(offsets[lane].wrapping_sub(offsets[lane - 1]) > 4);
    }
    line_count.max(if bytes <= 4 && scattered == 0 { 4 } else { 16 }).into()
}

impl VmemInstruction {
    pub fn bind(decoded: &DecodedInstruction, fields: VmemFields) -> Option<Self> {
        let op = memory::parse_vmem(decoded.opcode.name).filter(|_| !fields.to_lds)?;
        let returns = matches!(op, MemoryOp::Load(_)) || matches!(op, MemoryOp::Atomic(_)) && fields.glc;
        let scalar_offset = match fields.addressing {
            Addressing::Buffer { idxen: true, .. } => return None,
            Addressing::Buffer { scalar_offset, .. } => Operand::bind(scalar_offset, OperandType::Unsigned, 0)?,
            _ => Operand::Constant(0),
        };
        let destination = returns.then_some(fields.destination);
        let access = DataTransfer { op, destination, data: [fields.data, fields.data + 1], corruption_mask: 0 };
        Some(Self { access, fields, scalar_offset, is_flat: decoded.opcode.encoding == Encoding::Flat })
    }

    #[inline(always)]
    fn compute_addresses(&self, wave: &Wave, arch: &ArchInfo) -> LaneAddresses {
        let VmemFields { address, addressing, offset, .. } = self.fields;
        let (low, high) = (wave.get_vgpr(address), wave.get_vgpr(address + 1));
        let (uses_low, uses_high) = match addressing {
            Addressing::Buffer { offen, addr64, .. } => (offen || addr64, addr64),
            Addressing::Flat | Addressing::Global { base: None } => (true, true),
            Addressing::Global { .. } | Addressing::Scratch { base: None } => (true, false),
            Addressing::Scratch { .. } => (false, false),
        };
        let (low_mask, high_mask) = (if uses_low { !0 } else { 0 }, if uses_high { !0 } else { 0 });
        let offsets =
            map_lanes(|lane| join_dwords(low[lane] & low_mask, high[lane] & high_mask).wrapping_add_signed(offset));
        let unchecked = LaneAddresses { base: 0, offsets, limit: u64::MAX, is_scratch: false };
        match addressing {
            Addressing::Flat | Addressing::Global { base: None } => unchecked,
            Addressing::Global { base: Some(base) } => LaneAddresses { base: wave.read_sgpr_pair(base), ..unchecked },
            Addressing::Scratch { base } => {
                let scalar_offset = base.map_or(0, |code| wave.read_sgpr(code));
                let offsets = offsets.map(|offset| (offset as u32).wrapping_add(scalar_offset).into());
                LaneAddresses { base: wave.read_sgpr_pair(FLAT_SCRATCH), offsets, is_scratch: true, ..unchecked }
            }
            Addressing::Buffer { descriptor, addr64, .. } => {
                let BufferDescriptor { base, stride, num_records, is_scratch } =
                    BufferDescriptor::read(wave, descriptor);
                let scalar_offset = u64::from(self.scalar_offset.read(wave) as u32);
                let size =
                    u64::from(num_records) * if arch.has_buffer_size_in_bytes { 1 } else { u64::from(stride.max(1)) };
                let checked_offset = if arch.has_soffset_range_check { scalar_offset } else { 0 };
                let limit = if is_scratch || addr64 { u64::MAX } else { size.saturating_sub(checked_offset) };
                // The sum of the VGPR offset and the instruction offset wraps at 32 bits, which ACO relies on.
                let mask = if addr64 || is_scratch { u64::MAX } else { u32::MAX.into() };
                let offsets = map_lanes(|lane| offsets[lane] & mask);
                LaneAddresses { base: base + scalar_offset, offsets, limit, is_scratch }
            }
        }
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, workgroup: &mut Workgroup<'_>) -> Result<(), EmulationError> {
        let (chip, exec, bytes) = (workgroup.context.chip, wave.get_exec(), self.access.op.get_size());
        if self.is_flat && chip.ps4_faults {
            return Err(EmulationError::Hang { reason: "a FLAT instruction never completes on a PS4" });
        }
        let mut addresses = self.compute_addresses(wave, workgroup.context.arch);
        if exec != u64::MAX {
            let (lane_masks, first_active_offset) =
                (expand_mask(exec), addresses.offsets[exec.trailing_zeros() as usize % WAVE_SIZE]);
            addresses.offsets =
                map_lanes(|lane| if lane_masks[lane] != 0 { addresses.offsets[lane] } else { first_active_offset });
        }
        let is_store = matches!(self.access.op, MemoryOp::Store(_));
        let access = DataTransfer {
            corruption_mask: if is_store && workgroup.corrupts_stores { 0x8000_8000 } else { 0 },
            ..self.access
        };
        if exec != 0 && !Self::try_transfer_in_mapping(access, &addresses, wave, workgroup) {
            Self::transfer_per_lane(access, &addresses, wave, workgroup)?;
        }

        let clocks = match addresses.is_scratch {
            true => 4 * u64::from(bytes.div_ceil(4)),
            false => count_address_clocks(
                &map_lanes(|lane| addresses.base.wrapping_add(addresses.offsets[lane]) as u32),
                bytes,
            ),
        };
        let counters = &mut workgroup.result.counters;
        counters.vmem += 1;
        counters.vmem_clocks += clocks;
        counters.flat += u64::from(self.is_flat);
        counters.scratch += u64::from(addresses.is_scratch);
        *(if is_store { &mut counters.bytes_stored } else { &mut counters.bytes_loaded }) +=
            u64::from(bytes * exec.count_ones());
        wave.clock.vmcnt.issue(wave.clock.now, get_memory_latency(chip), clocks);
        Ok(())
    }

    /// The fast path. Returns false, with no effect, unless every lane is in range and within one mapping.
    #[inline(always)]
    fn try_transfer_in_mapping(
        access: DataTransfer,
        addresses: &LaneAddresses,
        wave: &mut Wave,
        workgroup: &mut Workgroup<'_>,
    ) -> bool {
        let bytes = u64::from(access.op.get_size());
        let lowest = addresses.offsets.iter().fold(u64::MAX, |lowest, offset| lowest.min(*offset));
        let end = addresses.offsets.iter().fold(0, |highest, offset| highest.max(*offset)).saturating_add(bytes);
        if addresses.is_scratch || end > addresses.limit || end - lowest > u32::MAX.into() {
            return false;
        }
        let first = addresses.base.wrapping_add(lowest) & ADDRESS_MASK;
        let Ok(host) = workgroup.context.memory.translate(first, end - lowest) else { return false };
        let offsets = map_lanes(|lane| (addresses.offsets[lane] - lowest) as u32);
        // SAFETY: the range from `lowest` to `end` is within one mapping.
        unsafe { access.transfer_unchecked(wave, host, &offsets) };
        let footprint = &mut workgroup.result.footprint;
        let accessed = if let MemoryOp::Load(_) = access.op { &mut footprint.read } else { &mut footprint.written };
        accessed.insert_ranges(&map_lanes(|lane| first + u64::from(offsets[lane])), bytes);
        true
    }

    fn transfer_per_lane(
        access: DataTransfer,
        addresses: &LaneAddresses,
        wave: &mut Wave,
        workgroup: &mut Workgroup<'_>,
    ) -> Result<(), EmulationError> {
        let bytes = u64::from(access.op.get_size().min(4));
        let footprint = &mut workgroup.result.footprint;
        let accessed = if let MemoryOp::Load(_) = access.op { &mut footprint.read } else { &mut footprint.written };
        let mut result = Ok(());
        let host = |lane: usize, dword: usize| {
            if addresses.offsets[lane].saturating_add(4 * dword as u64 + bytes) > addresses.limit {
                return None;
            }
            let address = addresses.get_address(lane, dword);
            // Scratch memory is private to a wave, so it cannot race.
            if !addresses.is_scratch {
                accessed.insert_range(address, bytes);
            }
            workgroup.context.memory.translate(address, bytes).map_err(|error| result = Err(error)).ok()
        };
        // SAFETY: `translate` checks each dword.
        unsafe { access.transfer_each_lane(wave, host) };
        result
    }
}
