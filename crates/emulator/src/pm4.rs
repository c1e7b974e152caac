//! Parses PM4, the packet format of the command processor (CP).

use oldiron_hardware::arch::ArchInfo;

use crate::error::{EmulationError, LocatedError};
use crate::memory::{ADDRESS_MASK, AddressSpace};
use crate::semantics::lanes::DenormMode;
use crate::{extract_bits, join_dwords, test_bit};

/// A dispatch of 0 x `LABEL_MARKER` x N workgroups says that the next pipeline has the label N.
pub const LABEL_MARKER: u32 = 0x6f6c;
pub(crate) const MAX_WORKGROUP_SIZE: usize = 1024;

const NOP: u32 = 0x10;
const CLEAR_STATE: u32 = 0x12;
const DISPATCH_DIRECT: u32 = 0x15;
const CONTEXT_CONTROL: u32 = 0x28;
const WRITE_DATA: u32 = 0x37;
const WAIT_REG_MEM: u32 = 0x3c;
const INDIRECT_BUFFER: u32 = 0x3f;
const COPY_DATA: u32 = 0x40;
const CP_DMA: u32 = 0x41;
const PFP_SYNC_ME: u32 = 0x42;
const SURFACE_SYNC: u32 = 0x43;
const EVENT_WRITE: u32 = 0x46;
const EVENT_WRITE_EOP: u32 = 0x47;
const RELEASE_MEM: u32 = 0x49;
const DMA_DATA: u32 = 0x50;
const ACQUIRE_MEM: u32 = 0x58;
const SET_CONFIG_REG: u32 = 0x68;
const SET_CONTEXT_REG: u32 = 0x69;
const SET_SH_REG: u32 = 0x76;
const SET_UCONFIG_REG: u32 = 0x79;
const SET_UCONFIG_REG_INDEX: u32 = 0x7a;
const SET_SH_REG_INDEX: u32 = 0x9b;
/// A one-dword NOP, whatever its count field says.
const NOP_PAD: u32 = 0xffff_1000;
const CS_PARTIAL_FLUSH: u32 = 7;
/// The bit of `CP_COHER_CNTL` that invalidates the scalar cache.
const SH_KCACHE_ACTION_ENA: u32 = 27;

/// Register offsets, as `SET_SH_REG` encodes them.
const COMPUTE_START_X: usize = 0x204;
const COMPUTE_NUM_THREAD_X: usize = 0x207;
const COMPUTE_PGM_LO: usize = 0x20c;
const COMPUTE_PGM_RSRC1: usize = 0x212;
const COMPUTE_PGM_RSRC2: usize = 0x213;
const COMPUTE_TMPRING_SIZE: usize = 0x218;
const COMPUTE_USER_DATA_0: usize = 0x240;

#[derive(Clone, Copy, Debug)]
pub struct IndirectBuffer {
    pub address: u64,
    pub dword_count: usize,
}

pub(crate) enum DmaSource {
    Memory(u64),
    Data(u32),
}

pub(crate) enum Command {
    Dispatch(Dispatch),
    Label(usize),
    /// Waits until every earlier dispatch has finished.
    Barrier,
    InvalidateScalarCache,
    Copy {
        source: DmaSource,
        destination: u64,
        bytes: u64,
    },
}

pub(crate) struct Dispatch {
    pub program: u64,
    pub vgpr_count: u32,
    pub sgpr_count: u32,
    pub lds_bytes: u32,
    pub scratch_bytes_per_wave: Option<u32>,
    pub denorm_mode: DenormMode,
    pub user_data: Vec<u32>,
    pub tgid_enable: [bool; 3],
    pub tg_size_enable: bool,
    pub thread_id_vgpr_count: usize,
    pub workgroup_size: [u32; 3],
    /// The last workgroup in each dimension may be partial.
    last_workgroup_size: [u32; 3],
    base_workgroup: [u32; 3],
    workgroup_counts: [u32; 3],
}

pub(crate) struct WorkgroupShape {
    pub id: [u32; 3],
    pub size: [u32; 3],
}

impl WorkgroupShape {
    pub fn get_thread_count(&self) -> u32 {
        self.size.iter().product()
    }
}

impl Dispatch {
    pub fn get_workgroup_count(&self) -> u64 {
        self.workgroup_counts.into_iter().map(u64::from).product()
    }

    pub fn get_workgroup(&self, index: u64) -> WorkgroupShape {
        let [width, height, _] = self.workgroup_counts.map(u64::from);
        let position =
            [index % width, index / width % height, index / width / height].map(|coordinate| coordinate as u32);
        let is_last = |axis: usize| position[axis] + 1 == self.workgroup_counts[axis];
        WorkgroupShape {
            id: [0, 1, 2].map(|axis| self.base_workgroup[axis] + position[axis]),
            size: [0, 1, 2]
                .map(|axis| if is_last(axis) { self.last_workgroup_size[axis] } else { self.workgroup_size[axis] }),
        }
    }
}

/// The command processor's state during one submission.
pub(crate) struct CommandParser<'a> {
    arch: &'a ArchInfo,
    memory: &'a AddressSpace,
    /// A stack of the unread parts of indirect buffers.
    ib_stack: Vec<IndirectBuffer>,
    registers: [u32; 0x400],
}

impl<'a> CommandParser<'a> {
    pub fn new(arch: &'a ArchInfo, memory: &'a AddressSpace, buffers: &[IndirectBuffer]) -> Self {
        Self { arch, memory, ib_stack: buffers.iter().rev().copied().collect(), registers: [0; _] }
    }

    pub fn next_command(&mut self) -> Result<Option<Command>, LocatedError> {
        while let Some(IndirectBuffer { address, dword_count }) = self.ib_stack.pop() {
            if dword_count > 0 {
                let command = self.read_packet(address, dword_count);
                if let Some(command) =
                    command.map_err(|error| error.with_location(format!("the packet at {address:#x}")))?
                {
                    return Ok(Some(command));
                }
            }
        }
        Ok(None)
    }

    fn read_packet(&mut self, address: u64, dword_count: usize) -> Result<Option<Command>, EmulationError> {
        let header = self.memory.read_dwords(address, 1)?[0];
        let length = match header >> 30 {
            2 => 1,
            3 if header == NOP_PAD => 1,
            3 => extract_bits(header, 16, 14) as usize + 2,
            packet_type => {
                return Err(EmulationError::unsupported(format!("packets of type {packet_type} ({header:#010x})")));
            }
        };
        let remaining = dword_count
            .checked_sub(length)
            .ok_or(EmulationError::Hang { reason: "a packet extends past the end of its indirect buffer" })?;
        self.ib_stack.push(IndirectBuffer { address: address + 4 * length as u64, dword_count: remaining });
        match self.memory.read_dwords(address, length)? {
            [_] | [] => Ok(None),
            [_, body @ ..] => self.execute_packet(extract_bits(header, 8, 8), body),
        }
    }

    fn execute_packet(&mut self, opcode: u32, body: &[u32]) -> Result<Option<Command>, EmulationError> {
        match (opcode, body) {
            (SURFACE_SYNC | ACQUIRE_MEM, &[coher_cntl, ..]) if test_bit(coher_cntl, SH_KCACHE_ACTION_ENA) => {
                return Ok(Some(Command::InvalidateScalarCache));
            }
            // The other caches are always coherent in the emulator, and it does not draw, so these have no effect.
            (NOP | CLEAR_STATE | CONTEXT_CONTROL | PFP_SYNC_ME | SURFACE_SYNC | ACQUIRE_MEM, _) => {}
            (SET_CONFIG_REG | SET_CONTEXT_REG | SET_UCONFIG_REG | SET_UCONFIG_REG_INDEX, _) => {}
            (SET_SH_REG | SET_SH_REG_INDEX, [first, values @ ..]) => {
                let registers = self.registers.iter_mut().skip(extract_bits(*first, 0, 16) as usize);
                registers.zip(values).for_each(|(register, value)| *register = *value);
            }
            (DISPATCH_DIRECT, &[x, y, z, initiator]) => return self.parse_dispatch([x, y, z], initiator).map(Some),
            (INDIRECT_BUFFER, &[low, high, control]) => {
                let is_chained = test_bit(control, 20);
                self.ib_stack.truncate(self.ib_stack.len() - usize::from(is_chained));
                self.ib_stack.push(IndirectBuffer {
                    address: join_dwords(low, high),
                    dword_count: extract_bits(control, 0, 20) as usize,
                });
            }
            (EVENT_WRITE, [event, ..]) => {
                return Ok((extract_bits(*event, 0, 6) == CS_PARTIAL_FLUSH).then_some(Command::Barrier));
            }
            (EVENT_WRITE_EOP, &[_, low, high, value, value_high]) => {
                return self.write_eop_event(join_dwords(low, high), high, [value, value_high]);
            }
            (RELEASE_MEM, &[_, data_select, low, high, value, value_high, ..]) => {
                return self.write_eop_event(join_dwords(low, high), data_select, [value, value_high]);
            }
            (WAIT_REG_MEM, &[control, low, high, reference, mask, _]) if test_bit(control, 4) => {
                let value = self.memory.read_dwords(join_dwords(low, high), 1)?[0] & mask;
                let comparisons = [
                    true,
                    value < reference,
                    value <= reference,
                    value == reference,
                    value != reference,
                    value >= reference,
                    value > reference,
                ];
                if comparisons.get(extract_bits(control, 0, 3) as usize) != Some(&true) {
                    return Err(EmulationError::Hang {
                        reason: "WAIT_REG_MEM waits for a value that is never written",
                    });
                }
            }
            (WRITE_DATA, [control, low, high, data @ ..])
                if extract_bits(*control, 8, 4) != 0 && !test_bit(*control, 16) =>
            {
                self.memory.write(join_dwords(*low, *high), data)?;
            }
            // The source is the GPU's timestamp counter.
            (COPY_DATA, &[control, _, _, low, high]) if extract_bits(control, 0, 4) == 9 => {
                self.memory.write(join_dwords(low, high), &[0, 0])?
            }
            (DMA_DATA, &[control, source, source_high, destination, destination_high, size]) => {
                return Ok(self.parse_cp_dma(
                    control,
                    join_dwords(source, source_high),
                    join_dwords(destination, destination_high),
                    size,
                ));
            }
            (CP_DMA, &[source, control, destination, destination_high, size]) => {
                return Ok(self.parse_cp_dma(
                    control,
                    join_dwords(source, control),
                    join_dwords(destination, destination_high),
                    size,
                ));
            }
            _ => return Err(EmulationError::unsupported(format!("the packet {}", format_opcode(opcode)))),
        }
        Ok(None)
    }

    /// An end-of-pipe event: writes `value` after all earlier work. Timestamps are 0, since time is only estimated.
    fn write_eop_event(
        &self,
        address: u64,
        data_select: u32,
        value: [u32; 2],
    ) -> Result<Option<Command>, EmulationError> {
        match extract_bits(data_select, 29, 3) {
            0 => {}
            1 => self.memory.write(address, &value[..1])?,
            2 => self.memory.write(address, &value)?,
            _ => self.memory.write(address, &[0, 0])?,
        }
        Ok(Some(Command::Barrier))
    }

    fn parse_cp_dma(&self, control: u32, source: u64, destination: u64, size: u32) -> Option<Command> {
        let bytes = extract_bits(size, 0, self.arch.cp_dma_count_bits).into();
        let (is_fill, destination) = (extract_bits(control, 29, 2) == 2, destination & ADDRESS_MASK);
        let is_prefetch = extract_bits(control, 20, 2) == 2 || !is_fill && source & ADDRESS_MASK == destination;
        let source = if is_fill { DmaSource::Data(source as u32) } else { DmaSource::Memory(source & ADDRESS_MASK) };
        (bytes > 0 && !is_prefetch).then_some(Command::Copy { source, destination, bytes })
    }

    fn parse_dispatch(&self, dimensions: [u32; 3], initiator: u32) -> Result<Command, EmulationError> {
        let registers = &self.registers;
        let (rsrc1, rsrc2) = (registers[COMPUTE_PGM_RSRC1], registers[COMPUTE_PGM_RSRC2]);
        let (partial_tg_en, force_start_at_000, use_thread_dimensions) =
            (test_bit(initiator, 1), test_bit(initiator, 2), test_bit(initiator, 5));
        let workgroup_size = [0, 1, 2].map(|axis| extract_bits(registers[COMPUTE_NUM_THREAD_X + axis], 0, 16));
        if !(1..=MAX_WORKGROUP_SIZE as u64).contains(&workgroup_size.into_iter().map(u64::from).product::<u64>()) {
            return Err(EmulationError::Hang { reason: "the workgroup size is 0 or over 1,024" });
        }
        if extract_bits(rsrc1, 12, 4) != 0 {
            return Err(EmulationError::unsupported("rounding modes other than round-to-nearest-even"));
        }
        let base_workgroup =
            [0, 1, 2].map(|axis| if force_start_at_000 { 0 } else { registers[COMPUTE_START_X + axis] });
        let workgroup_counts = [0, 1, 2].map(|axis| {
            dimensions[axis]
                .div_ceil(if use_thread_dimensions { workgroup_size[axis] } else { 1 })
                .saturating_sub(base_workgroup[axis])
        });
        if let [0, LABEL_MARKER, label] = workgroup_counts {
            return Ok(Command::Label(label as usize));
        }
        let last_size = |axis: usize| match (use_thread_dimensions, partial_tg_en) {
            (true, _) => dimensions[axis] % workgroup_size[axis],
            (_, true) => registers[COMPUTE_NUM_THREAD_X + axis] >> 16,
            _ => 0,
        };
        Ok(Command::Dispatch(Dispatch {
            program: join_dwords(registers[COMPUTE_PGM_LO], registers[COMPUTE_PGM_LO + 1]) << 8 & ADDRESS_MASK,
            vgpr_count: 4 * (extract_bits(rsrc1, 0, 6) + 1),
            sgpr_count: 8 * (extract_bits(rsrc1, 6, 4) + 1),
            lds_bytes: extract_bits(rsrc2, 15, 9) * self.arch.lds_granule_bytes,
            scratch_bytes_per_wave: test_bit(rsrc2, 0)
                .then_some(1024 * extract_bits(registers[COMPUTE_TMPRING_SIZE], 12, 13)),
            denorm_mode: DenormMode::new(extract_bits(rsrc1, 16, 2) == 3, extract_bits(rsrc1, 18, 2) == 3),
            user_data: registers[COMPUTE_USER_DATA_0..][..extract_bits(rsrc2, 1, 5) as usize].into(),
            tgid_enable: [7, 8, 9].map(|position| test_bit(rsrc2, position)),
            tg_size_enable: test_bit(rsrc2, 10),
            thread_id_vgpr_count: extract_bits(rsrc2, 11, 2).min(2) as usize + 1,
            workgroup_size,
            last_workgroup_size: [0, 1, 2]
                .map(|axis| if last_size(axis) == 0 { workgroup_size[axis] } else { last_size(axis) }),
            base_workgroup,
            workgroup_counts,
        }))
    }
}

fn format_opcode(opcode: u32) -> String {
    let name = match opcode {
        0x11 => "SET_BASE",
        0x16 => "DISPATCH_INDIRECT",
        0x1e => "ATOMIC_MEM",
        0x20 => "SET_PREDICATION",
        0x22 => "COND_EXEC",
        0x24..=0x27 | 0x2c..=0x30 | 0x35 | 0x38 => "DRAW",
        WRITE_DATA => "WRITE_DATA to a register",
        WAIT_REG_MEM => "WAIT_REG_MEM on a register",
        COPY_DATA => "COPY_DATA",
        0x48 => "EVENT_WRITE_EOS",
        _ => "of type 3",
    };
    format!("{name} (opcode {opcode:#x})")
}
