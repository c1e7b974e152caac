//! The environment variables that configure the driver.

use std::collections::BTreeMap;

pub type Env = BTreeMap<String, String>;

/// Caps the threads in a workgroup of our own kernels. It is the only `OLDIRON_*` variable that a host may set.
pub const MAX_WORKGROUP_SIZE: &str = "OLDIRON_MAX_WORKGROUP_SIZE";
pub const MAX_WORKGROUP_SIZE_VALUES: [&str; 3] = ["256", "512", "1024"];

/// Whether `variable` could override the bundle's choice of driver, GPU or libraries.
pub fn is_reserved_variable(variable: &str) -> bool {
    const NAMES: [&str; 9] = [
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
        "LD_AUDIT",
        "RADV_FORCE_FAMILY",
        "AMD_FORCE_FAMILY",
        "DRI_PRIME",
        "GGML_DISABLE_VULKAN",
        "GGML_VK_VISIBLE_DEVICES",
        "MESA_SHADER_CACHE_DIR",
    ];
    let is_vulkan_loader_variable = variable.starts_with("VK_") && variable != "VK_LOADER_DEBUG";
    is_vulkan_loader_variable || variable.starts_with("MESA_VK_") || NAMES.contains(&variable)
}
