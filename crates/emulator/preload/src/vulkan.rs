//! Intercepts pipeline names, which llama.cpp passes to Vulkan but which do not reach the kernel driver.
//!
//! Before each dispatch it records an empty marker dispatch, whose Y and Z counts identify the pipeline's label.
//!
//! Before each dispatch it records one of no groups, whose other dimensions carry a label's number.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{LazyLock, Mutex, OnceLock};

use oldiron_emulator::pm4::LABEL_MARKER;

use crate::{find_next_symbol, lock_devices};

type Handle = *mut c_void;
type GetInstanceProcAddr = unsafe extern "C" fn(Handle, *const c_char) -> *const c_void;
type CmdBindPipeline = unsafe extern "C" fn(Handle, u32, u64);
type CmdDispatch = unsafe extern "C" fn(Handle, u32, u32, u32);

const OBJECT_TYPE_PIPELINE: u32 = 19;

#[repr(C)]
struct DebugUtilsObjectNameInfo {
    structure_type: u32,
    next: *const c_void,
    object_type: u32,
    object: u64,
    name: *const c_char,
}

// SAFETY: each alias is the type of the Vulkan function that it is used for.
static GET_INSTANCE_PROC_ADDR: LazyLock<GetInstanceProcAddr> =
    LazyLock::new(|| unsafe { find_next_symbol(c"vkGetInstanceProcAddr") });
static CMD_BIND_PIPELINE: OnceLock<CmdBindPipeline> = OnceLock::new();
static CMD_DISPATCH: OnceLock<CmdDispatch> = OnceLock::new();
static LABELS: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// llama.cpp binds a pipeline just before each dispatch.
    static BOUND_LABEL: Cell<Option<u32>> = const { Cell::new(None) };
}

unsafe extern "C" fn set_object_name(_device: Handle, info: &DebugUtilsObjectNameInfo) -> i32 {
    if info.object_type == OBJECT_TYPE_PIPELINE && !info.name.is_null() {
        // SAFETY: Vulkan's strings are NUL-terminated.
        let name = unsafe { CStr::from_ptr(info.name) }.to_string_lossy();
        // Every device gets every label, so that the indices agree.
        let label = lock_devices().iter_mut().fold(0, |_, device| device.driver.add_label(name.to_string()));
        LABELS.lock().expect("LABELS is poisoned").insert(info.object, label as u32);
    }
    0
}

unsafe extern "C" fn cmd_bind_pipeline(command_buffer: Handle, bind_point: u32, pipeline: u64) {
    BOUND_LABEL.set(LABELS.lock().expect("LABELS is poisoned").get(&pipeline).copied());
    // SAFETY: guaranteed by the caller.
    unsafe {
        CMD_BIND_PIPELINE.get_or_init(|| find_next_symbol(c"vkCmdBindPipeline"))(command_buffer, bind_point, pipeline)
    }
}

unsafe extern "C" fn cmd_dispatch(command_buffer: Handle, x: u32, y: u32, z: u32) {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let cmd_dispatch = CMD_DISPATCH.get_or_init(|| find_next_symbol(c"vkCmdDispatch"));
        if let Some(label) = BOUND_LABEL.get() {
            cmd_dispatch(command_buffer, 0, LABEL_MARKER, label);
        }
        cmd_dispatch(command_buffer, x, y, z);
    }
}

/// # Safety
/// The same as for Vulkan's `vkGetInstanceProcAddr`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkGetInstanceProcAddr(instance: Handle, name: *const c_char) -> *const c_void {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkSetDebugUtilsObjectNameEXT" => set_object_name as _,
            b"vkCmdBindPipeline" => cmd_bind_pipeline as _,
            b"vkCmdDispatch" => cmd_dispatch as _,
            _ => GET_INSTANCE_PROC_ADDR(instance, name),
        }
    }
}
