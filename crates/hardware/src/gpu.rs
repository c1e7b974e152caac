//! The catalog's GPU chips and shader classes.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use oldiron_util::names;
use serde::Deserialize;

use crate::catalog::{find_by_name, load};
use crate::variables::Env;
use crate::version::Version;

pub static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| load(include_str!("../catalog/gpus.yaml")));
pub static SHADER_CLASSES: LazyLock<BTreeMap<String, ShaderClass>> =
    LazyLock::new(|| load(include_str!("../catalog/shader-classes.yaml")));
static TERASCALE: LazyLock<TeraScale> = LazyLock::new(|| load(include_str!("../catalog/terascale.yaml")));

const NO_VULKAN_MESSAGE: &str = "is a TeraScale GPU: RADV, the Vulkan driver, starts at GCN (Radeon HD 7700)";

/// PCI device ids, written as hexadecimal numbers and ranges.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct DeviceIds(Vec<RangeInclusive<u16>>);

impl TryFrom<String> for DeviceIds {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse_range = |token: &str| {
            let (first, last) = token.split_once('-').unwrap_or((token, token));
            Ok(u16::from_str_radix(first, 16)?..=u16::from_str_radix(last, 16)?)
        };
        text.split_whitespace().map(parse_range).collect::<Result<_, _>>().map(Self)
    }
}

impl DeviceIds {
    pub fn iter(&self) -> impl Iterator<Item = u16> {
        self.0.iter().cloned().flatten()
    }

    pub fn contains(&self, id: u16) -> bool {
        self.0.iter().any(|range| range.contains(&id))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    pub name: String,
    pub title: String,
    #[serde(default)]
    pub aliases: Vec<String>,
    /// None for software Vulkan.
    pub gfx: Option<Version>,
    arch: Option<String>,
    #[serde(rename = "mesa")]
    pub radv_name: String,
    pub ids: DeviceIds,
    #[serde(default)]
    pub apu: bool,
    #[serde(rename = "shaders")]
    pub shader_class: String,
    #[serde(rename = "cus")]
    pub compute_unit_count: Option<u32>,
    #[serde(rename = "bandwidth")]
    pub bandwidth_gb_per_s: Option<u32>,
    /// Set if every machine with this APU has the same amount of RAM.
    #[serde(rename = "memory")]
    pub system_memory_gib: Option<u64>,
    /// An owner reports that the recurrent layers of a model such as Qwen3.5 hang this chip.
    #[serde(default, rename = "recurrent-layers-hang")]
    pub recurrent_layers_hang: bool,
    pub simulated: Option<SimulatorConfig>,
    pub emulated: Option<EmulatorConfig>,
}

impl Gpu {
    /// The key in `architectures.yaml`. None for software Vulkan.
    pub fn arch_name(&self) -> Option<&str> {
        self.arch.as_deref().or(self.gfx.as_ref().map(|level| level.0.as_str()))
    }

    /// The part of the Vulkan device's name that identifies the family.
    pub fn device_name(&self) -> String {
        if self.gfx.is_some() { format!("RADV {}", self.radv_name) } else { self.radv_name.clone() }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SimulatorConfig {
    #[serde(rename = "like")]
    pub base_device: String,
    pub family: u32,
    pub revision: u32,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct EmulatorConfig {
    #[serde(rename = "clock")]
    pub clock_mhz: u32,
    #[serde(default)]
    pub fast_fma: bool,
    pub cached_bandwidth: Option<u32>,
    #[serde(default)]
    pub ps4_faults: bool,
}

#[derive(Debug, Deserialize)]
struct TeraScale {
    names: Vec<String>,
    ids: DeviceIds,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShaderClass {
    pub omit: Vec<String>,
    pub env: Env,
}

pub fn find_gpu(input: &str) -> Result<&'static Gpu> {
    ensure!(!TERASCALE.names.iter().any(|name| names::are_equivalent(name, input)), "`{input}` {NO_VULKAN_MESSAGE}");
    find_by_name("chip", input, &GPUS, |gpu| (&gpu.name, &gpu.aliases))
}

pub fn find_gpu_by_device_id(id: u16) -> Result<&'static Gpu> {
    GPUS.iter().find(|gpu| gpu.ids.contains(id)).ok_or_else(|| match TERASCALE.ids.contains(id) {
        true => anyhow!("1002:{id:04x} {NO_VULKAN_MESSAGE}"),
        false => anyhow!("1002:{id:04x} is not in the catalog: add it to crates/hardware/catalog/gpus.yaml"),
    })
}
