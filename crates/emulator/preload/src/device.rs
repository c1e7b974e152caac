//! Translates amdgpu ioctls into calls to the emulated kernel driver.

use std::collections::HashMap;
use std::ffi::{c_int, c_ulong, c_void};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::{env, ptr, slice};

use oldiron_emulator::kernel_driver::{AllocationRequest, KernelDriver, SubmitError};
use oldiron_emulator::memory::{ADDRESS_MASK, Mapping, MemoryDomain};
use oldiron_emulator::pm4::IndirectBuffer;
use oldiron_emulator::profile::Ring;
use oldiron_emulator::settings::{Chip, Options};

use crate::{SHIM_IOCTL, exit_with_error, uapi};

const PAGE_BYTES: u64 = 4096;

type Errno = c_int;

/// The emulator's own mapping of a buffer object, whose storage the shim owns.
struct Buffer {
    host: *mut u8,
    bytes: u64,
    domain: MemoryDomain,
}

// SAFETY: `host` points to a shared mapping, which any thread may access.
unsafe impl Send for Buffer {}

pub struct Device {
    pub driver: KernelDriver,
    buffers: HashMap<u32, Buffer>,
    /// For each context, the reset count at its creation.
    context_reset_counts: Vec<u64>,
    profile_path: Option<PathBuf>,
    /// A forked child must not add its parent's work to the profile again.
    pid: u32,
}

impl Device {
    pub fn open((chip, options): (Chip, Options)) -> Self {
        let (profile_path, pid) = (options.profile.clone(), std::process::id());
        Self {
            driver: KernelDriver::new(chip, options),
            buffers: HashMap::new(),
            context_reset_counts: Vec::new(),
            profile_path,
            pid,
        }
    }

    pub fn save_profile(&mut self) {
        if let Some(path) = self.profile_path.as_ref().filter(|_| self.pid == std::process::id())
            && let Err(error) = self.driver.get_profile().clone().merge_into_file(path)
        {
            exit_with_error(format!("cannot write the profile {}: {error}", path.display()));
        }
    }

    /// Returns None if the shim should handle the ioctl.
    ///
    /// # Safety
    /// `argument` must have the type that `request` implies.
    pub unsafe fn handle_ioctl(
        &mut self,
        fd: c_int,
        request: c_ulong,
        argument: *mut c_void,
    ) -> Option<Result<(), Errno>> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match request as u8 {
                uapi::GEM_CREATE => return Some(self.create_buffer(fd, request, argument.cast())),
                uapi::GEM_VA => return Some(self.update_mapping(&*argument.cast())),
                uapi::CS => return self.submit(&*argument.cast()).err().map(Err),
                uapi::CTX => return self.handle_ctx(argument.cast()),
                uapi::INFO => return self.handle_info(&*argument.cast()),
                uapi::GEM_USERPTR => exit_with_error("the emulator does not support userptr buffers (GEM_USERPTR)"),
                uapi::GEM_CLOSE => self.close_buffer(*argument.cast()),
                uapi::SYNCOBJ_WAIT | uapi::SYNCOBJ_TIMELINE_WAIT if self.driver.fault_state.is_hung => {
                    return Some(Err(libc::ETIME));
                }
                uapi::SYNCOBJ_WAIT | uapi::SYNCOBJ_TIMELINE_WAIT | uapi::WAIT_CS | uapi::WAIT_FENCES => {
                    self.driver.wait_idle()
                }
                _ => {}
            }
        }
        None
    }

    unsafe fn create_buffer(
        &mut self,
        fd: c_int,
        request: c_ulong,
        argument: *mut uapi::GemCreate,
    ) -> Result<(), Errno> {
        // SAFETY: the caller guarantees `argument`, and the new mapping has the buffer's size.
        unsafe {
            // The kernel also rounds up. Otherwise the shim would refuse to map the last page.
            (*argument).size = (*argument).size.next_multiple_of(PAGE_BYTES);
            let uapi::GemCreate { size: bytes, domains, flags, .. } = argument.read();
            if SHIM_IOCTL(fd, request, argument) != 0 {
                return Err(libc::ENOMEM);
            }
            let handle = argument.cast::<u32>().read();
            let mut offset = u64::from(handle);
            SHIM_IOCTL(fd, uapi::GEM_MMAP_REQUEST, &raw mut offset);
            let protection = libc::PROT_READ | libc::PROT_WRITE;
            let host = libc::mmap64(ptr::null_mut(), bytes as usize, protection, libc::MAP_SHARED, fd, offset as i64);
            if host == libc::MAP_FAILED {
                return Err(libc::ENOMEM);
            }
            let request = AllocationRequest {
                bytes,
                allows_vram: domains & uapi::DOMAIN_VRAM != 0,
                uncached: flags & uapi::CREATE_CPU_GTT_USWC != 0,
                cleared: flags & uapi::CREATE_VRAM_CLEARED != 0,
            };
            let domain = self.driver.allocate(request, slice::from_raw_parts_mut(host.cast(), bytes as usize / 4));
            self.buffers.insert(handle, Buffer { host: host.cast(), bytes, domain });
        }
        Ok(())
    }

    fn close_buffer(&mut self, handle: u32) {
        let Some(Buffer { host, bytes, domain }) = self.buffers.remove(&handle) else { return };
        self.driver.memory.unmap(|mapping| (host..host.wrapping_add(bytes as usize)).contains(&mapping.host));
        self.driver.free(bytes, domain);
        // SAFETY: no GPU mapping refers to `host` any more. `MADV_REMOVE` frees the pages, which the shim never does.
        unsafe {
            libc::madvise(host.cast(), bytes as usize, libc::MADV_REMOVE);
            libc::munmap(host.cast(), bytes as usize);
        }
    }

    fn update_mapping(&mut self, request: &uapi::GemVa) -> Result<(), Errno> {
        let address = request.address & ADDRESS_MASK;
        if !matches!(request.op, uapi::VA_MAP | uapi::VA_REPLACE) {
            self.driver.memory.unmap(|mapping| (address..address + request.size).contains(&mapping.address));
            return Ok(());
        }
        let buffer = self.buffers.get(&request.handle).ok_or(libc::ENOENT)?;
        if request.offset + request.size > buffer.bytes {
            return Err(libc::EINVAL);
        }
        let host = buffer.host.wrapping_add(request.offset as usize);
        // SAFETY: the range is within the buffer, and `close_buffer` removes the GPU mapping before the host mapping.
        unsafe { self.driver.memory.map(Mapping { address, bytes: request.size, host, domain: buffer.domain }) };
        Ok(())
    }

    unsafe fn submit(&mut self, submission: &uapi::CsIn) -> Result<(), Errno> {
        let (mut ring, mut buffers) = (Ring::Graphics, Vec::new());
        // SAFETY: `chunks` points to `chunk_count` valid chunk pointers.
        for chunk in unsafe { slice::from_raw_parts(submission.chunks, submission.chunk_count as usize) } {
            // SAFETY: as above.
            let Some(buffer) = (unsafe { ((**chunk).chunk_id == uapi::CHUNK_IB).then(|| &*(**chunk).data) }) else {
                continue;
            };
            ring = match buffer.ip_type {
                uapi::IP_GFX => Ring::Graphics,
                uapi::IP_COMPUTE => Ring::Compute,
                ip_type => exit_with_error(format!(
                    "the emulator does not support the IP type {ip_type}, only GFX and COMPUTE"
                )),
            };
            buffers.push(IndirectBuffer { address: buffer.address, dword_count: buffer.size as usize / 4 });
        }
        let result = self.driver.submit(ring, &buffers);
        self.driver.warnings.drain(..).for_each(|warning| eprintln!("emulate: {warning}"));
        for line in self.driver.log.drain(..) {
            let Some(path) = env::var_os("OLDIRON_KERNEL_LOG") else { continue };
            let written = File::options()
                .create(true)
                .append(true)
                .open(path)
                .and_then(|mut log| log.write_all((line + "\n").as_bytes()));
            written.unwrap_or_else(|error| eprintln!("emulate: cannot write to OLDIRON_KERNEL_LOG: {error}"));
        }
        result.map_err(|error| match error {
            SubmitError::ContextLost => libc::ECANCELED,
            SubmitError::OutOfMemory => libc::ENOMEM,
            SubmitError::Fatal(error) => exit_with_error(error),
        })
    }

    unsafe fn handle_ctx(&mut self, argument: *mut uapi::CtxIn) -> Option<Result<(), Errno>> {
        let fault_state = self.driver.fault_state;
        // SAFETY: `drm_amdgpu_ctx` is a union, whose `out` member has 16 bytes.
        unsafe {
            let output = match (*argument).op {
                uapi::CTX_ALLOC => {
                    self.context_reset_counts.push(fault_state.reset_count);
                    self.context_reset_counts.len() as u64
                }
                uapi::CTX_QUERY_STATE2 => {
                    match self.context_reset_counts.get(((*argument).id as usize).wrapping_sub(1)) {
                        None => return Some(Err(libc::EINVAL)),
                        Some(reset_count) if *reset_count == fault_state.reset_count => 0,
                        Some(_) => uapi::STATE_RESET | if fault_state.is_lost { uapi::STATE_VRAM_LOST } else { 0 },
                    }
                }
                _ => return None,
            };
            argument.cast::<[u64; 2]>().write_unaligned([output, 0]);
        }
        Some(Ok(()))
    }

    /// `AMDGPU_INFO_GPUVM_FAULT` exists from DRM 3.55 (Linux 6.7).
    unsafe fn handle_info(&self, info: &uapi::Info) -> Option<Result<(), Errno>> {
        let drm_minor = || env::var("AMDGPU_SIM_DRM_MINOR").ok()?.parse::<u32>().ok();
        if info.query != uapi::INFO_GPUVM_FAULT || drm_minor().is_some_and(|minor| minor < 55) {
            return None;
        }
        let status = self.driver.fault_state.has_vm_fault.into();
        // SAFETY: for this query, `return_pointer` points to a `drm_amdgpu_info_gpuvm_fault`.
        unsafe { info.return_pointer.write(uapi::GpuVmFault { address: 0, status, vmhub: 0 }) };
        Some(Ok(()))
    }
}
