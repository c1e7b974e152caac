//! The library that `emulate` preloads. It intercepts a process's DRM ioctls before Mesa's shim does, passes memory
//! management and submissions to the emulator, and forwards the rest to the shim.

mod device;
mod uapi;
mod vulkan;

use std::ffi::{CStr, c_int, c_ulong, c_void};
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock};

use oldiron_emulator::settings;

use crate::device::Device;

/// From sysexits.h.
const EX_SOFTWARE: c_int = 70;

/// The minor number of the first GPU's render node. The others are consecutive.
const FIRST_RENDER_MINOR: u32 = 128;

static DEVICES: OnceLock<Mutex<Vec<Device>>> = OnceLock::new();

fn exit_with_error(reason: impl std::fmt::Display) -> ! {
    eprintln!("emulate: stopped: {reason}");
    // SAFETY: `_exit` has no preconditions. It skips the atexit handler, which would deadlock on `DEVICES`.
    unsafe { libc::_exit(EX_SOFTWARE) }
}

fn lock_devices() -> MutexGuard<'static, Vec<Device>> {
    extern "C" fn save_profiles() {
        lock_devices().iter_mut().for_each(Device::save_profile);
    }
    let open = || {
        // SAFETY: the function lives as long as the process.
        unsafe { libc::atexit(save_profiles) };
        let gpus = settings::read_environment()
            .unwrap_or_else(|error| exit_with_error(format!("invalid AMDGPU_EMU_* variables: {error}")));
        Mutex::new(gpus.into_iter().map(Device::open).collect())
    };
    DEVICES.get_or_init(open).lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// Returns the index of the GPU that `fd` refers to, from the device number that the shim reports.
fn get_gpu_index(fd: c_int) -> Option<usize> {
    // SAFETY: an all-zero `stat` is valid, and `fstat` only writes to it.
    let stat_buffer = unsafe {
        let mut stat_buffer: libc::stat = std::mem::zeroed();
        libc::fstat(fd, &mut stat_buffer);
        stat_buffer
    };
    libc::minor(stat_buffer.st_rdev).checked_sub(FIRST_RENDER_MINOR).map(|gpu| gpu as usize)
}

/// Returns the next definition of the symbol `name`, which this library interposes.
///
/// # Safety
/// `Function` must be the symbol's type.
unsafe fn find_next_symbol<Function>(name: &CStr) -> Function {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        if address.is_null() {
            exit_with_error(format!("no loaded library defines {name:?}"));
        }
        std::mem::transmute_copy(&address)
    }
}

type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;

// SAFETY: `Ioctl` is the type of `ioctl`.
static SHIM_IOCTL: LazyLock<Ioctl> = LazyLock::new(|| unsafe { find_next_symbol(c"ioctl") });

/// `deadline` is in nanoseconds on `CLOCK_MONOTONIC`.
fn sleep_until(deadline: i64) {
    let time = libc::timespec { tv_sec: deadline / 1_000_000_000, tv_nsec: deadline % 1_000_000_000 };
    // SAFETY: `time` is a valid `timespec`, and the remainder pointer may be null.
    while unsafe { libc::clock_nanosleep(libc::CLOCK_MONOTONIC, libc::TIMER_ABSTIME, &time, std::ptr::null_mut()) }
        == libc::EINTR
    {}
}

/// # Safety
/// The same as for libc's `ioctl`. On x86-64, a variadic argument is passed like a fixed one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: `argument` has the type that `request` implies.
    unsafe {
        let is_drm = (request >> 8) as u8 == b'd';
        let result =
            is_drm.then(|| lock_devices().get_mut(get_gpu_index(fd)?)?.handle_ioctl(fd, request, argument)).flatten();
        if result == Some(Err(libc::ETIME)) {
            sleep_until(uapi::read_wait_deadline(request as u8, argument));
        }
        match result {
            None => SHIM_IOCTL(fd, request, argument),
            Some(Ok(())) => 0,
            Some(Err(error)) => {
                *libc::__errno_location() = error;
                -1
            }
        }
    }
}
