//! A host file's `gpu`: one, or a list of them.

use std::fmt;

use anyhow::{Error, Result, anyhow};
use oldiron_formats::plan;
use oldiron_hardware::gpu::{self, Gpu};
use oldiron_hardware::{gtt, size};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};

use super::source::HostSource;

/// llama.cpp's device limit.
const MAX_GPUS: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "`chip` and `vram`, each on an indented line")]
struct GpuEntry {
    #[serde(alias = "Chip")]
    chip: String,
    #[serde(alias = "VRAM", alias = "Vram")]
    vram: String,
    #[serde(alias = "GTT", alias = "Gtt")]
    gtt: Option<String>,
}

#[derive(Default)]
pub struct GpuList(Vec<GpuEntry>);

impl<'de> Deserialize<'de> for GpuList {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for GpuList {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`chip` and `vram`, each on an indented line")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        GpuEntry::deserialize(MapAccessDeserializer::new(map)).map(|gpu| Self(vec![gpu]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, gpus: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(gpus)).map(Self)
    }
}

pub struct HostGpu {
    pub chip: &'static Gpu,
    pub vram_bytes: u64,
    /// The GTT that it may use for a model. 0 for a discrete GPU.
    pub shared_bytes: u64,
}

impl GpuEntry {
    /// `locate_error` adds the line of a key to an error.
    fn resolve(&self, locate_error: impl Fn(&str, Error) -> Error) -> Result<HostGpu> {
        let chip = gpu::find_gpu(&self.chip).map_err(|error| locate_error("chip", error))?;
        let vram_bytes = size::parse_memory_size(&self.vram).map_err(|error| locate_error("vram", error))?;
        let shared_bytes = match (&self.gtt, chip.apu) {
            (Some(input), true) => size::parse_memory_size(input).map_err(|error| locate_error("gtt", error))?,
            (None, true) => gtt::estimate_usable_bytes(chip, vram_bytes),
            (Some(_), false) => {
                return Err(locate_error("gtt", anyhow!("only an APU keeps a model in system memory")));
            }
            (None, false) => 0,
        };
        Ok(HostGpu { chip, vram_bytes, shared_bytes })
    }
}

impl GpuList {
    pub fn resolve(&self, source: &HostSource) -> Result<Vec<HostGpu>> {
        let Self(input) = self;
        if !(1..=MAX_GPUS).contains(&input.len()) {
            return Err(source.create_error(&["gpu"], format!("a host has 1 to {MAX_GPUS} GPUs")));
        }
        let resolve = |(number, gpu): (usize, &GpuEntry)| {
            gpu.resolve(|key, error| match input.len() {
                1 => source.create_error(&["gpu", key], error),
                _ => source.create_error(&["gpu"], format!("the {key} of entry {number}: {error}")),
            })
        };
        let gpus = (1..).zip(input).map(resolve).collect::<Result<Vec<_>>>()?;
        if gpus.len() > 1 && gpus.iter().any(|gpu| gpu.chip.gfx.is_none()) {
            return Err(
                source.create_error(&["gpu"], "software Vulkan is another driver, so it must be a host's only GPU")
            );
        }
        Ok(gpus)
    }
}

impl HostGpu {
    pub fn to_plan_gpu(&self) -> plan::Gpu {
        let Self { chip, vram_bytes, shared_bytes } = *self;
        plan::Gpu {
            chip: chip.name.clone(),
            title: chip.title.clone(),
            gfx_level: chip.gfx.clone(),
            device_name: chip.device_name(),
            vram_bytes,
            apu: chip.apu,
            shared_bytes,
            bandwidth_gb_per_s: chip.bandwidth_gb_per_s,
        }
    }
}
