//! Runs one dispatch. Worker threads share its workgroups, and run a workgroup's waves one at a time between barriers.

mod clock;
mod cross_lane;
mod lds;
mod memory;
mod program;
mod scalar;
mod transfer;
mod vector;
mod wave;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use oldiron_hardware::arch::ArchInfo;

use self::lds::Lds;
pub use self::program::{Program, is_supported};
use self::wave::{Wave, YieldReason};
use crate::error::LocatedError;
use crate::footprint::Footprint;
use crate::generation::WAVE_SIZE;
use crate::memory::AddressSpace;
use crate::pm4::{Dispatch, MAX_WORKGROUP_SIZE};
use crate::settings::Chip;
use crate::timing::Counters;

const MAX_WAVES_PER_WORKGROUP: usize = MAX_WORKGROUP_SIZE / WAVE_SIZE;
/// A worker takes consecutive workgroups as one chunk, since they read adjacent memory.
const CHUNKS_PER_WORKER: u64 = 8;

/// The state that all waves of a dispatch share.
#[derive(Clone, Copy)]
pub struct DispatchContext<'a> {
    pub chip: &'a Chip,
    /// The chip's, looked up once per dispatch.
    pub arch: &'a ArchInfo,
    pub memory: &'a AddressSpace,
    pub dispatch: &'a Dispatch,
    pub program: &'a Program,
    pub seed: u64,
    /// Every second workgroup stores corrupted values.
    pub corrupts_results: bool,
    /// Counting LDS bank conflicts is slow, and only a profile needs it.
    pub counts_bank_conflicts: bool,
}

#[derive(Default)]
pub struct DispatchResult {
    pub counters: Counters,
    pub footprint: Footprint,
    pub max_workgroup_clocks: u64,
    /// For each instruction, whether any wave executed it.
    pub executed: Vec<bool>,
}

/// The state that the waves of the current workgroup share.
struct Workgroup<'a> {
    context: DispatchContext<'a>,
    lds: &'a mut Lds,
    result: DispatchResult,
    corrupts_stores: bool,
}

/// The registers and LDS that one thread reuses for each workgroup.
#[derive(Default)]
pub struct Worker {
    waves: Vec<Wave>,
    lds: Lds,
}

impl Worker {
    fn run(
        &mut self,
        context: DispatchContext<'_>,
        worker_index: usize,
        next_chunk: impl Fn() -> Option<Range<u64>>,
    ) -> Result<DispatchResult, LocatedError> {
        let result =
            DispatchResult { executed: vec![false; context.program.instructions.len()], ..DispatchResult::default() };
        let mut workgroup = Workgroup { context, lds: &mut self.lds, result, corrupts_stores: false };
        let mut running = Vec::new();
        while let Some(chunk) = next_chunk() {
            for workgroup_index in chunk {
                let shape = context.dispatch.get_workgroup(workgroup_index);
                let wave_count = shape.get_thread_count().div_ceil(WAVE_SIZE as u32) as usize;
                self.waves.resize_with(wave_count.max(self.waves.len()), Wave::default);
                let mut rng = fastrand::Rng::with_seed(context.seed ^ workgroup_index);
                workgroup.lds.reset(context.dispatch.lds_bytes, rng.u64(..));
                workgroup.corrupts_stores = context.corrupts_results && workgroup_index.is_multiple_of(2);
                for (index, wave) in self.waves[..wave_count].iter_mut().enumerate() {
                    wave.launch(
                        context.dispatch,
                        &shape,
                        index,
                        worker_index * MAX_WAVES_PER_WORKGROUP + index,
                        rng.u64(..),
                    );
                }
                running.extend(0..wave_count);
                let clocks = run_workgroup(&mut self.waves, &mut running, &mut workgroup, &mut rng)?;
                let result = &mut workgroup.result;
                result.counters += Counters {
                    workgroups: 1,
                    waves: wave_count as u64,
                    wave_clocks: clocks * wave_count as u64,
                    ..Counters::default()
                };
                result.max_workgroup_clocks = result.max_workgroup_clocks.max(clocks);
            }
        }
        Ok(workgroup.result)
    }
}

/// Returns the clocks that the workgroup would take if it ran alone on the GPU.
fn run_workgroup(
    waves: &mut [Wave],
    running: &mut Vec<usize>,
    workgroup: &mut Workgroup<'_>,
    rng: &mut fastrand::Rng,
) -> Result<u64, LocatedError> {
    let mut last_barrier = 0;
    while !running.is_empty() {
        rng.shuffle(running);
        let mut latest = last_barrier;
        for position in (0..running.len()).rev() {
            let wave = &mut waves[running[position]];
            wave.clock.now = last_barrier;
            let reason = wave::run_wave(wave, workgroup)
                .map_err(|error| error.with_location(workgroup.context.program.format_location(wave.pc - 1)))?;
            latest = latest.max(wave.clock.now);
            if reason == YieldReason::End {
                running.swap_remove(position);
            }
        }
        last_barrier = latest;
    }
    Ok(last_barrier)
}

pub fn run_dispatch(context: DispatchContext<'_>, workers: &mut [Worker]) -> Result<DispatchResult, LocatedError> {
    let workgroup_count = context.dispatch.get_workgroup_count();
    let chunk_size = workgroup_count.div_ceil(workers.len() as u64 * CHUNKS_PER_WORKER).max(1);
    let mut chunk_starts = Vec::from_iter((0..workgroup_count).step_by(chunk_size as usize));
    fastrand::Rng::with_seed(context.seed).shuffle(&mut chunk_starts);
    let next_chunk_index = AtomicU64::new(0);
    let next_chunk = || {
        chunk_starts
            .get(next_chunk_index.fetch_add(1, Ordering::Relaxed) as usize)
            .map(|start| *start..workgroup_count.min(start + chunk_size))
    };

    let worker_count = workers.len().min(chunk_starts.len()).max(1);
    let (first, others) = workers[..worker_count].split_first_mut().expect("`worker_count` is at least 1");
    thread::scope(|scope| {
        let handles = Vec::from_iter(
            (1..).zip(others).map(|(index, worker)| scope.spawn(move || worker.run(context, index, next_chunk))),
        );
        let mut total = first.run(context, 0, next_chunk)?;
        for handle in handles {
            let result = handle.join().expect("a worker thread panicked")?;
            total.counters += result.counters;
            total.executed.iter_mut().zip(result.executed).for_each(|(merged, executed)| *merged |= executed);
            total.footprint.merge(result.footprint);
            total.max_workgroup_clocks = total.max_workgroup_clocks.max(result.max_workgroup_clocks);
        }
        Ok(total)
    })
}
