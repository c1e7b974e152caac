//! Renders the catalog's `ArchInfo` table as a C++ header for the kernels.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use oldiron_hardware::arch::ARCHITECTURES;
use oldiron_hardware::gpu::GPUS;
use serde_json::{Value, json};

use super::template::render;
use crate::project::Project;

pub const HEADER_PATH: &str = "kernels/core/arch_info.h";

fn format_constant_name(arch_name: &str) -> String {
    format!("ARCH_{}", arch_name.to_uppercase().replace('.', "_"))
}

pub fn render_header(project: &Project) -> Result<String> {
    let sample = serde_json::to_value(ARCHITECTURES.values().next())?;
    let declare_field = |(name, value): (&String, &Value)| json!({ "name": name, "type": if value.is_boolean() { "bool" } else { "uint32_t" } });
    let fields =
        Vec::from_iter(sample.as_object().context("the catalog has no architecture")?.iter().map(declare_field));
    let architectures =
        ARCHITECTURES.iter().map(|(name, arch)| json!({ "constant": format_constant_name(name), "values": arch }));
    let families = BTreeMap::from_iter(
        GPUS.iter().filter_map(|gpu| Some((&gpu.radv_name, format_constant_name(gpu.arch_name()?)))),
    );
    let data = json!({ "fields": fields, "architectures": Vec::from_iter(architectures), "families": families });
    render(project, "arch_info.h", &data)
}
