//! The parts of the kernel's `amdgpu_drm.h` and `drm.h` that the emulator reads.

pub const GEM_CLOSE: u8 = 0x09;
pub const GEM_CREATE: u8 = 0x40;
pub const CTX: u8 = 0x42;
pub const CS: u8 = 0x44;
pub const INFO: u8 = 0x45;
pub const GEM_VA: u8 = 0x48;
pub const WAIT_CS: u8 = 0x49;
pub const GEM_USERPTR: u8 = 0x51;
pub const WAIT_FENCES: u8 = 0x52;
pub const SYNCOBJ_WAIT: u8 = 0xc3;
pub const SYNCOBJ_TIMELINE_WAIT: u8 = 0xca;
/// The complete request code, since the emulator issues this ioctl itself.
pub const GEM_MMAP_REQUEST: std::ffi::c_ulong = 0xc008_6441;

/// # Safety
/// `argument` must point to a `drm_syncobj_wait` or a `drm_syncobj_timeline_wait`, as `request` says.
pub unsafe fn read_wait_deadline(request: u8, argument: *mut std::ffi::c_void) -> i64 {
    // SAFETY: `timeout_nsec` follows one 64-bit field in the former, and two in the latter.
    unsafe { argument.cast::<i64>().add(if request == SYNCOBJ_WAIT { 1 } else { 2 }).read() }
}

pub const DOMAIN_VRAM: u64 = 1 << 2;
pub const CREATE_CPU_GTT_USWC: u64 = 1 << 2;
pub const CREATE_VRAM_CLEARED: u64 = 1 << 3;

/// `drm_amdgpu_gem_create` is a union: the ioctl overwrites `size` with the new handle.
#[repr(C)]
pub struct GemCreate {
    pub size: u64,
    pub alignment: u64,
    pub domains: u64,
    pub flags: u64,
}

pub const VA_MAP: u32 = 1;
pub const VA_REPLACE: u32 = 4;

#[repr(C)]
pub struct GemVa {
    pub handle: u32,
    padding: u32,
    pub op: u32,
    pub flags: u32,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
}

#[repr(C)]
pub struct CsIn {
    ctx_id: u32,
    bo_list_handle: u32,
    pub chunk_count: u32,
    flags: u32,
    pub chunks: *const *const CsChunk,
}

pub const CHUNK_IB: u32 = 1;

#[repr(C)]
pub struct CsChunk {
    pub chunk_id: u32,
    length_dw: u32,
    pub data: *const CsChunkIb,
}

pub const IP_GFX: u32 = 0;
pub const IP_COMPUTE: u32 = 1;

#[repr(C)]
pub struct CsChunkIb {
    padding: u32,
    flags: u32,
    pub address: u64,
    pub size: u32,
    pub ip_type: u32,
}

pub const CTX_ALLOC: u32 = 1;
pub const CTX_QUERY_STATE2: u32 = 4;
pub const STATE_RESET: u64 = 1 << 0;
pub const STATE_VRAM_LOST: u64 = 1 << 1;

/// `drm_amdgpu_ctx` is a union: the ioctl overwrites `in` with `out`, a new id or the state flags.
#[repr(C)]
pub struct CtxIn {
    pub op: u32,
    flags: u32,
    pub id: u32,
}

pub const INFO_GPUVM_FAULT: u32 = 0x23;

#[repr(C)]
pub struct Info {
    pub return_pointer: *mut GpuVmFault,
    return_size: u32,
    pub query: u32,
}

#[repr(C)]
pub struct GpuVmFault {
    pub address: u64,
    pub status: u32,
    pub vmhub: u32,
}
