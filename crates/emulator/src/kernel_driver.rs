//! The amdgpu kernel driver's part: buffer placement, command submission and fault recovery.

use std::time::Instant;

use crate::error::{EmulationError, LocatedError};
use crate::fault_injection::Fault;
use crate::gpu::Gpu;
use crate::memory::{AddressSpace, MemoryDomain};
use crate::pm4::IndirectBuffer;
use crate::poison;
use crate::profile::{BufferStats, Profile, Ring};
use crate::settings::{Chip, Options};

/// The shim assigns consecutive PCI buses to the GPUs.
const FIRST_PCI_BUS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct AllocationRequest {
    pub bytes: u64,
    pub allows_vram: bool,
    /// `AMDGPU_GEM_CREATE_CPU_GTT_USWC`: in GTT, the buffer is write-combined and not CPU-cached.
    pub uncached: bool,
    pub cleared: bool,
}

#[derive(Debug)]
pub enum SubmitError {
    /// The GPU has been reset.
    ContextLost,
    OutOfMemory,
    /// The process must terminate.
    Fatal(LocatedError),
}

/// The fault state that a process can query without reading the kernel log.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultState {
    /// Includes soft recoveries.
    pub reset_count: u64,
    pub is_lost: bool,
    pub is_hung: bool,
    pub has_vm_fault: bool,
}

pub struct KernelDriver {
    chip: Chip,
    options: Options,
    gpu: Gpu,
    open_time: Instant,
    submission_count: u64,
    vram_usage: u64,
    gtt_usage: u64,
    reported_scratch_count: usize,
    pub memory: AddressSpace,
    pub fault_state: FaultState,
    /// Pending lines for the kernel log and for stderr. The caller drains both.
    pub log: Vec<String>,
    pub warnings: Vec<String>,
}

impl KernelDriver {
    pub fn new(chip: Chip, options: Options) -> Self {
        Self {
            gpu: Gpu::new(chip.clone(), &options),
            chip,
            options,
            open_time: Instant::now(),
            submission_count: 0,
            vram_usage: 0,
            gtt_usage: 0,
            reported_scratch_count: 0,
            memory: AddressSpace::default(),
            fault_state: FaultState::default(),
            log: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Selects a new buffer's domain, and poisons its contents. A buffer that does not fit in VRAM goes to GTT.
    pub fn allocate(&mut self, request: AllocationRequest, contents: &mut [u32]) -> MemoryDomain {
        let domain = match request.allows_vram && self.vram_usage + request.bytes <= self.chip.vram_bytes {
            true => MemoryDomain::Vram,
            false if request.uncached => MemoryDomain::UncachedGtt,
            false => MemoryDomain::CachedGtt,
        };
        *self.get_usage_mut(domain) += request.bytes;
        // Skipped submissions leave their outputs unwritten, and poison there would look like a GPU fault.
        if !request.cleared && self.options.skip_count == 0 {
            poison::poison_memory(contents, self.options.seed);
        }
        self.gpu.profile.add_buffers(BufferStats { bytes: request.bytes, domain, count: 1, bytes_moved: 0 });
        domain
    }

    pub fn free(&mut self, bytes: u64, domain: MemoryDomain) {
        *self.get_usage_mut(domain) -= bytes;
    }

    fn get_usage_mut(&mut self, domain: MemoryDomain) -> &mut u64 {
        if domain == MemoryDomain::Vram { &mut self.vram_usage } else { &mut self.gtt_usage }
    }

    /// Returns the index by which a marker dispatch refers to the pipeline `name`.
    pub fn add_label(&mut self, name: String) -> usize {
        self.gpu.labels.push(name);
        self.gpu.labels.len() - 1
    }

    /// Executes synchronously, but the work counts as in flight until a barrier or `wait_idle`.
    pub fn submit(&mut self, ring: Ring, buffers: &[IndirectBuffer]) -> Result<(), SubmitError> {
        if self.fault_state.is_lost {
            return Err(SubmitError::ContextLost);
        }
        if self.vram_usage + self.gtt_usage > self.chip.vram_bytes + self.chip.gtt_bytes {
            return Err(SubmitError::OutOfMemory);
        }
        self.submission_count += 1;
        *self.gpu.profile.rings.entry(ring).or_default() += 1;
        let injection =
            self.options.fault.take_if(|injection| injection.is_due(self.submission_count, self.open_time.elapsed()));
        match injection.map(|injection| injection.fault) {
            Some(Fault::WrongResults) => self.gpu.corrupts_results = true,
            Some(fault) => {
                self.inject_fault(fault, ring);
                return Ok(());
            }
            None if self.submission_count <= self.options.skip_count => return Ok(()),
            None => {}
        }
        let result = self.gpu.execute_submission(&self.memory, buffers);
        for name in &self.gpu.scratch_pipelines[self.reported_scratch_count..] {
            self.warnings
                .push(format!("the pipeline {name} uses scratch memory, which is reported not to work on a PS4"));
        }
        self.reported_scratch_count = self.gpu.scratch_pipelines.len();
        match result {
            Err(error @ LocatedError { error: EmulationError::Hang { .. }, .. }) => {
                self.warnings.push(error.to_string());
                self.inject_fault(Fault::Reset, ring);
                Ok(())
            }
            result => result.map_err(SubmitError::Fatal),
        }
    }

    /// The log lines have the wording of Linux 6.1.
    fn inject_fault(&mut self, fault: Fault, ring: Ring) {
        let ring = if ring == Ring::Graphics { "gfx" } else { "comp_1.0.0" };
        let timeout = format!("[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring {ring} timeout");
        let device = format!("amdgpu 0000:{:02x}:00.0: amdgpu:", FIRST_PCI_BUS + self.options.gpu_index);
        match fault {
            Fault::Timeout => self.log.push(format!("{timeout}, but soft recovered")),
            Fault::Reset => self.log.extend([
                format!("{timeout}, signaled seq={}, emitted seq={}", self.submission_count - 1, self.submission_count),
                format!("{device} GPU reset begin!"),
                format!("{device} GPU reset({}) succeeded!", self.fault_state.reset_count + 1),
            ]),
            Fault::VmFault => self.log.push(format!("{device} GPU fault detected: 147 0x00004802")),
            Fault::Hang | Fault::WrongResults => {}
        }
        self.fault_state.reset_count += u64::from(matches!(fault, Fault::Timeout | Fault::Reset));
        self.fault_state.is_lost |= fault == Fault::Reset;
        self.fault_state.is_hung |= fault == Fault::Hang;
        self.fault_state.has_vm_fault |= fault == Fault::VmFault;
    }

    /// Called when the CPU has waited for the GPU.
    pub fn wait_idle(&mut self) {
        self.gpu.wait_idle();
    }

    pub fn get_profile(&mut self) -> &Profile {
        self.wait_idle();
        &self.gpu.profile
    }
}
