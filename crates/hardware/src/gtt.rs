//! The GTT of an APU: the system memory that it can use in addition to its VRAM carve-out.

use std::fs;
use std::path::Path;

use procfs_core::{FromRead, Meminfo};

use crate::gpu::Gpu;
use crate::machine::Card;
use crate::size::{GIB, MIB};

const PAGE_BYTES: u64 = 4096;
/// For the operating system and llama.cpp's process.
const PROCESS_RESERVE_BYTES: u64 = GIB;
/// What a PS4's firmware and kernel reserve outside `MemTotal`.
const BOOT_RESERVE_BYTES: u64 = 268 * MIB;
/// For an APU with no fixed amount of RAM.
const DEFAULT_SYSTEM_MEMORY_GIB: u64 = 8;

/// The minimum of amdgpu's GTT size, TTM's `pages_limit` and the RAM. RADV advertises only the first, and
/// exceeding the others fails only at submission.
pub fn read_usable_bytes(root: &Path, card: &Card) -> Option<u64> {
    let parse_positive = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok().filter(|number| *number > 0);
    let read_pages_limit = |module: &str| {
        parse_positive(&fs::read_to_string(root.join(format!("sys/module/{module}/parameters/pages_limit"))).ok()?)
    };
    let ttm_limit =
        read_pages_limit("amdttm").or_else(|| read_pages_limit("ttm")).map(|pages| pages.saturating_mul(PAGE_BYTES));
    let ram_bytes = Meminfo::from_file(root.join("proc/meminfo")).ok().map(|info| info.mem_total);
    let ram_limit = ram_bytes.map(|bytes| bytes.saturating_sub(PROCESS_RESERVE_BYTES));
    [ttm_limit, ram_limit].into_iter().flatten().chain([card.gtt_bytes?]).min()
}

/// For when sysfs is not available: by default, TTM allows half of the RAM outside the carve-out.
pub fn estimate_usable_bytes(gpu: &Gpu, vram_bytes: u64) -> u64 {
    (gpu.system_memory_gib.unwrap_or(DEFAULT_SYSTEM_MEMORY_GIB) * GIB).saturating_sub(vram_bytes + BOOT_RESERVE_BYTES)
        / 2
}
