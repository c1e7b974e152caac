//! The shader core of each GPU architecture, from `catalog/architectures.yaml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::catalog;

pub static ARCHITECTURES: LazyLock<BTreeMap<String, ArchInfo>> =
    LazyLock::new(|| catalog::load(include_str!("../catalog/architectures.yaml")));

/// Code tests these properties instead of comparing GFX levels. `oldiron generate` writes the same struct for C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArchInfo {
    /// Lanes per wave, at RADV's default for compute shaders.
    pub wave_size: u32,
    /// SIMDs per compute unit.
    pub simd_count: u32,
    pub max_waves_per_simd: u32,
    /// Physical VGPRs, each `wave_size` lanes wide.
    pub vgprs_per_simd: u32,
    pub sgprs_per_simd: u32,
    /// LDS per compute unit.
    pub lds_bytes: u32,
    pub max_workgroup_lds_bytes: u32,
    /// The unit of `COMPUTE_PGM_RSRC2.LDS_SIZE`.
    pub lds_granule_bytes: u32,
    /// The first-level vector cache (TCP) of one compute unit.
    pub vector_cache_bytes: u32,
    pub l2_line_bytes: u32,
    /// The width of `BYTE_COUNT` in a `DMA_DATA` packet.
    pub cp_dma_count_bits: u32,
    pub has_wave32: bool,
    /// 16-bit VALU instructions.
    pub has_f16: bool,
    /// VOP3P: two 16-bit operations per instruction.
    pub has_packed_f16: bool,
    /// `v_dot2_f32_f16`, `v_dot4_i32_i8` and related instructions.
    pub has_dot_product: bool,
    /// VOP3 selects 16-bit halves with `op_sel`, and its 16-bit results preserve the other half of the VGPR.
    pub has_op_sel: bool,
    /// M0 bounds every LDS access, and the address is aligned down to the element size.
    pub has_lds_m0_limit: bool,
    /// An out-of-bounds scalar buffer load still accesses memory, and can fault.
    pub has_smem_oob_access_bug: bool,
    /// A vector buffer access reads `NUM_RECORDS` as bytes, even if the stride is not 0.
    pub has_buffer_size_in_bytes: bool,
    /// The range check of a vector buffer access includes the scalar offset.
    pub has_soffset_range_check: bool,
    /// Whether the shaders of `kernels/` run on it.
    pub supports_custom_kernels: bool,
}

/// `name` is a GFX level such as `gfx7`, or a variant such as `gfx906`.
pub fn find_arch(name: &str) -> Option<&'static ArchInfo> {
    ARCHITECTURES.get(name)
}
