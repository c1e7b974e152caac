//! A wave's state, and the loop that runs it.

use multiversion::multiversion;

use super::Workgroup;
use super::clock::WaveClock;
use super::program::Instruction;
use crate::error::EmulationError;
use crate::generation::WAVE_SIZE;
use crate::isa::{EXEC, OperandCode, SCC, V0};
use crate::pm4::{Dispatch, WorkgroupShape};
use crate::semantics::lanes::{DenormMode, RegisterFile, Vgpr};
use crate::timing::ISSUE_CLOCKS;
use crate::{join_dwords, poison};

pub struct Wave {
    pub vgprs: Box<RegisterFile>,
    /// Indexed by operand code, so it includes VCC, M0, EXEC and SCC.
    pub sgprs: [u32; 256],
    /// The index of the next instruction.
    pub pc: usize,
    pub denorm_mode: DenormMode,
    /// The VGPR indexing mode: bits 0 to 2 add M0 to the sources' indices, and bit 3 to the destination's.
    pub gpr_index_mode: u32,
    pub clock: WaveClock,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            vgprs: Box::new(RegisterFile([[0; WAVE_SIZE]; _])),
            sgprs: [0; _],
            pc: 0,
            denorm_mode: DenormMode::FLUSHED,
            gpr_index_mode: 0,
            clock: WaveClock::default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum YieldReason {
    Barrier,
    End,
}

/// Expands a lane mask to all ones or all zeros per lane.
#[inline(always)]
pub fn expand_mask(mask: u64) -> Vgpr {
    let mut lanes = [0; WAVE_SIZE];
    for (half, bits) in lanes.as_chunks_mut::<32>().0.iter_mut().zip([mask as u32, (mask >> 32) as u32]) {
        for (lane, value) in half.iter_mut().enumerate() {
            *value = if bits & 1 << lane != 0 { !0 } else { 0 };
        }
    }
    lanes
}

pub fn iterate_lanes(mask: u64) -> impl Iterator<Item = usize> {
    (0..WAVE_SIZE).filter(move |lane| mask >> lane & 1 == 1)
}

#[inline(always)]
pub fn map_lanes<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> [T; WAVE_SIZE] {
    let mut lanes = [T::default(); WAVE_SIZE];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

impl Wave {
    #[inline(always)]
    pub fn read_sgpr(&self, code: OperandCode) -> u32 {
        self.sgprs[usize::from(code as u8)]
    }

    #[inline(always)]
    pub fn read_sgpr_pair(&self, code: OperandCode) -> u64 {
        join_dwords(self.read_sgpr(code), self.read_sgpr(code + 1))
    }

    #[inline(always)]
    pub fn write_sgpr(&mut self, code: OperandCode, value: u32) {
        self.sgprs[usize::from(code as u8)] = value;
    }

    #[inline(always)]
    pub fn write_sgpr_pair(&mut self, code: OperandCode, value: u64) {
        self.write_sgpr(code, value as u32);
        self.write_sgpr(code + 1, (value >> 32) as u32);
    }

    #[inline(always)]
    pub fn get_exec(&self) -> u64 {
        self.read_sgpr_pair(EXEC)
    }

    #[inline(always)]
    pub fn get_vgpr(&self, code: OperandCode) -> &Vgpr {
        &self.vgprs.0[usize::from(code - V0)]
    }

    #[inline(always)]
    pub fn get_vgpr_mut(&mut self, code: OperandCode) -> &mut Vgpr {
        &mut self.vgprs.0[usize::from(code - V0)]
    }

    /// Writes only the lanes in `mask`.
    #[inline(always)]
    pub fn write_vgpr(&mut self, code: OperandCode, mask: u64, values: &Vgpr) {
        let register = self.get_vgpr_mut(code);
        if mask == u64::MAX {
            *register = *values;
        } else {
            let lane_masks = expand_mask(mask);
            *register = map_lanes(|lane| values[lane] & lane_masks[lane] | register[lane] & !lane_masks[lane]);
        }
    }

    /// Reinitializes `self` as wave `index` of a workgroup, with the register contents that the SPI sets up.
    pub fn launch(
        &mut self,
        dispatch: &Dispatch,
        workgroup: &WorkgroupShape,
        index: usize,
        scratch_slot: usize,
        seed: u64,
    ) {
        poison::poison_memory(self.vgprs.0[..dispatch.vgpr_count as usize].as_flattened_mut(), seed);
        poison::poison_memory(&mut self.sgprs[..128], seed);
        (self.pc, self.gpr_index_mode, self.denorm_mode) = (0, 0, dispatch.denorm_mode);
        self.clock.reset();
        self.write_sgpr(SCC, 0);

        let first = (index * WAVE_SIZE) as u32;
        let thread_count = workgroup.get_thread_count();
        self.write_sgpr_pair(EXEC, u64::MAX >> (u64::BITS - (thread_count - first).min(WAVE_SIZE as u32)));
        let tg_size = u32::from(index == 0) << 31 | (index as u32) << 6 | thread_count.div_ceil(WAVE_SIZE as u32);
        let ids =
            workgroup.id.into_iter().zip(dispatch.tgid_enable).filter_map(|(id, is_enabled)| is_enabled.then_some(id));
        let values = (dispatch.user_data.iter().copied().chain(ids))
            .chain(dispatch.tg_size_enable.then_some(tg_size))
            .chain(dispatch.scratch_bytes_per_wave.map(|bytes| bytes * scratch_slot as u32));
        self.sgprs.iter_mut().zip(values).for_each(|(register, value)| *register = value);

        let [width, height, _] = workgroup.size;
        let mut id = [first % width, first / width % height, first / width / height];
        for lane in 0..WAVE_SIZE {
            for (register, value) in self.vgprs.0[..dispatch.thread_id_vgpr_count].iter_mut().zip(id) {
                register[lane] = value;
            }
            id = match id {
                [x, y, z] if x + 1 < width => [x + 1, y, z],
                [_, y, z] if y + 1 < height => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
    }
}

/// Runs until a barrier or `s_endpgm`. Every callee is inlined, so that it is compiled for the same CPU features.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+avx512dq+avx512cd+bmi2", "x86_64+avx2+bmi2"))]
pub fn run_wave(wave: &mut Wave, workgroup: &mut Workgroup) -> Result<YieldReason, EmulationError> {
    let program = workgroup.context.program;
    loop {
        let instruction = &program.instructions[wave.pc];
        workgroup.result.executed[wave.pc] = true;
        wave.pc += 1;
        wave.clock.now += ISSUE_CLOCKS;
        let counters = &mut workgroup.result.counters;
        match instruction {
            Instruction::Vector(instruction) => {
                counters.valu += 1;
                counters.valu_slots += instruction.slots;
                wave.clock.now += ISSUE_CLOCKS * (instruction.slots - 1);
                instruction.run(wave);
            }
            Instruction::Lane(instruction) => {
                counters.valu += 1;
                counters.valu_slots += 1;
                instruction.run(wave);
            }
            Instruction::Scalar(instruction) => {
                counters.salu += 1;
                instruction.run(wave);
            }
            Instruction::Control(control) => {
                counters.control += 1;
                if let Some(reason) = control.run(wave, program)? {
                    return Ok(reason);
                }
            }
            Instruction::SmemLoad(instruction) => instruction.run(wave, workgroup)?,
            Instruction::Memory(instruction) => instruction.run(wave, workgroup)?,
            Instruction::Lds(instruction) => instruction.run(wave, workgroup),
            Instruction::Unsupported(error) => return Err(error.clone()),
        }
    }
}
