//! Executes a submission's commands, checks them for hazards, and accumulates the profile.

use rustc_hash::FxHashMap;

use crate::error::{EmulationError, LocatedError};
use crate::execute::{self, DispatchContext, Program, Worker};
use crate::footprint::Footprint;
use crate::hazards::HazardTracker;
use crate::memory::AddressSpace;
use crate::pm4::{Command, CommandParser, Dispatch, DmaSource, IndirectBuffer};
use crate::profile::{BufferStats, DispatchStats, Profile};
use crate::settings::{Chip, Options};
use crate::timing::{self, ShaderResources, Workload};

/// The name of a dispatch without a label. RADV fills and copies buffers with its own meta shaders.
const META_PIPELINE_NAME: &str = "the driver's own";

/// A dispatch whose share of the time is unknown until the next barrier.
struct InFlightDispatch {
    name: String,
    resources: ShaderResources,
    workload: Workload,
    bytes_moved: u64,
}

pub struct Gpu {
    chip: Chip,
    rng: fastrand::Rng,
    is_profiled: bool,
    workers: Vec<Worker>,
    programs: FxHashMap<u64, Program>,
    hazards: HazardTracker,
    in_flight: Vec<InFlightDispatch>,
    pub labels: Vec<String>,
    pub corrupts_results: bool,
    pub profile: Profile,
    /// The pipelines that used scratch memory on a PS4, in order of first use.
    pub scratch_pipelines: Vec<String>,
}

impl Gpu {
    pub fn new(chip: Chip, options: &Options) -> Self {
        let thread_count =
            options.thread_count.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        Self {
            rng: fastrand::Rng::with_seed(options.seed),
            is_profiled: options.profile.is_some(),
            // The driver allocates scratch memory for a limited number of waves.
            workers: (0..thread_count.clamp(1, chip.compute_unit_count as usize)).map(|_| Worker::default()).collect(),
            programs: FxHashMap::default(),
            hazards: HazardTracker::default(),
            in_flight: Vec::new(),
            labels: Vec::new(),
            corrupts_results: false,
            profile: Profile::new(chip.clone()),
            scratch_pipelines: Vec::new(),
            chip,
        }
    }

    pub fn execute_submission(
        &mut self,
        memory: &AddressSpace,
        buffers: &[IndirectBuffer],
    ) -> Result<(), LocatedError> {
        let start_seconds = self.profile.total.estimated_seconds;
        let mut parser = CommandParser::new(self.chip.generation.get_arch(), memory, buffers);
        let mut label = None;
        while let Some(command) = parser.next_command()? {
            match command {
                Command::Label(index) => label = self.labels.get(index).cloned(),
                Command::Dispatch(dispatch) => {
                    let name = label.take().unwrap_or_else(|| META_PIPELINE_NAME.into());
                    let add_pipeline_name = |LocatedError { error, location }| {
                        error.with_location(format!("the pipeline {name}, {location}"))
                    };
                    self.execute_dispatch(memory, &dispatch, &name).map_err(add_pipeline_name)?;
                }
                Command::Barrier => self.wait_idle(),
                Command::InvalidateScalarCache => self.hazards.invalidate_scalar_cache(),
                Command::Copy { source, destination, bytes } => self
                    .execute_cp_dma(memory, source, destination, bytes)
                    .map_err(|error| error.with_location("a CP DMA transfer"))?,
            }
        }
        let in_flight_seconds: f64 =
            self.in_flight.iter().map(|pending| pending.workload.estimate_seconds(&self.chip)).sum();
        let seconds = self.profile.total.estimated_seconds - start_seconds + in_flight_seconds;
        self.profile.longest_submission_seconds = self.profile.longest_submission_seconds.max(seconds);
        Ok(())
    }

    /// Retires every in-flight dispatch, and divides their combined time among their pipelines.
    pub fn wait_idle(&mut self) {
        self.hazards.retire_all();
        if self.in_flight.is_empty() {
            return;
        }
        let mut combined = Workload::default();
        self.in_flight.iter().for_each(|pending| combined.merge(pending.workload));
        let serial_seconds: f64 =
            self.in_flight.iter().map(|pending| pending.workload.estimate_seconds(&self.chip)).sum();
        let scale = combined.estimate_seconds_with_barrier(&self.chip) / serial_seconds;
        for InFlightDispatch { name, resources, workload, bytes_moved } in self.in_flight.drain(..) {
            let estimated_seconds = scale * workload.estimate_seconds(&self.chip);
            let stats = DispatchStats { dispatches: 1, counters: workload.counters, bytes_moved, estimated_seconds };
            self.profile.add_pipeline(&name, resources, stats);
        }
        self.profile.barriers += 1;
    }

    fn execute_dispatch(&mut self, memory: &AddressSpace, dispatch: &Dispatch, name: &str) -> Result<(), LocatedError> {
        if dispatch.get_workgroup_count() == 0 {
            return Ok(());
        }
        let location = || format!("with code at {:#x}", dispatch.program);
        let code = memory.read_to_end(dispatch.program).map_err(|error| error.with_location(location()))?;
        if self.programs.get(&dispatch.program).is_none_or(|existing| !existing.is_prefix_of(code)) {
            self.programs.insert(dispatch.program, Program::decode(&self.chip, dispatch.program, code));
        }
        let context = DispatchContext {
            chip: &self.chip,
            arch: self.chip.generation.get_arch(),
            memory,
            dispatch,
            program: &self.programs[&dispatch.program],
            seed: self.rng.u64(..),
            corrupts_results: self.corrupts_results,
            counts_bank_conflicts: self.is_profiled,
        };
        let mut result = execute::run_dispatch(context, &mut self.workers)?;
        result.footprint.read.merge(result.footprint.scalar_read.clone());
        self.hazards.check(&result.footprint).map_err(|error| error.with_location(location()))?;
        if self.chip.ps4_faults
            && result.counters.scratch > 0
            && !self.scratch_pipelines.iter().any(|existing| existing == name)
        {
            self.scratch_pipelines.push(name.into());
        }

        let resources = ShaderResources {
            vgpr_count: dispatch.vgpr_count,
            sgpr_count: dispatch.sgpr_count,
            lds_bytes: dispatch.lds_bytes,
            workgroup_size: dispatch.workgroup_size.iter().product(),
        };
        let mut pending = InFlightDispatch {
            name: name.into(),
            resources,
            workload: Workload {
                counters: result.counters,
                residence: result.counters.wave_clocks as f64 / f64::from(resources.get_occupancy(&self.chip)),
                max_workgroup_clocks: result.max_workgroup_clocks,
                icache_misses: context.program.count_code_lines(&result.executed),
                transfer_seconds: 0.0,
            },
            bytes_moved: 0,
        };
        if self.is_profiled {
            self.count_traffic(memory, &result.footprint, &mut pending);
        }
        self.in_flight.push(pending);
        self.hazards.add_in_flight(name, result.footprint);
        Ok(())
    }

    fn count_traffic(&mut self, memory: &AddressSpace, footprint: &Footprint, pending: &mut InFlightDispatch) {
        for (address, bytes_moved) in footprint.read.list_traffic().chain(footprint.written.list_traffic()) {
            let Some(mapping) = memory.find_mapping(address) else { continue };
            pending.bytes_moved += bytes_moved;
            pending.workload.transfer_seconds +=
                timing::estimate_transfer_seconds(bytes_moved, mapping.domain, &self.chip);
            self.profile.add_buffers(BufferStats {
                bytes: mapping.bytes,
                domain: mapping.domain,
                count: 0,
                bytes_moved,
            });
        }
    }

    /// A CP DMA transfer. Later packets wait for it, so it is never in flight.
    fn execute_cp_dma(
        &mut self,
        memory: &AddressSpace,
        source: DmaSource,
        destination: u64,
        bytes: u64,
    ) -> Result<(), EmulationError> {
        let mut footprint = Footprint::default();
        footprint.written.insert_range(destination, bytes);
        let mut addresses = vec![destination];
        match source {
            DmaSource::Data(word) => memory.write(destination, &vec![word; bytes as usize / 4])?,
            DmaSource::Memory(source) => {
                footprint.read.insert_range(source, bytes);
                addresses.push(source);
                // SAFETY: `translate` has checked that both ranges are mapped.
                unsafe {
                    memory.translate(destination, bytes)?.copy_from(memory.translate(source, bytes)?, bytes as usize)
                };
            }
        }
        let domains = addresses.into_iter().filter_map(|address| Some(memory.find_mapping(address)?.domain));
        let seconds =
            domains.map(|domain| timing::estimate_transfer_seconds(bytes, domain, &self.chip)).fold(0.0, f64::max);
        self.profile.total.estimated_seconds += seconds;
        self.hazards.check(&footprint)?;
        self.hazards.retire(footprint);
        Ok(())
    }
}
