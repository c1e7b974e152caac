//! Reads the GPUs, the CPU and the kernel version from sysfs and /proc.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use procfs_core::{CpuInfo, FromRead, KernelCmdline, KernelModules};
use serde::{Deserialize, Serialize};

use crate::cpu::{CPUS, Cpu};
use crate::failure::{Cause, Failure};
use crate::gpu::{self, Gpu};
use crate::version::Version;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    /// `card1`, or the PCI address of a GPU that has no DRM node.
    pub name: String,
    pub id: u16,
    pub driver: Option<String>,
    pub vram_bytes: Option<u64>,
    /// The system memory that amdgpu advertises for it.
    #[serde(default)]
    pub gtt_bytes: Option<u64>,
}

/// Parses the `KEY=value` lines of a uevent or os-release file.
pub(crate) fn read_key_values(file: &Path) -> std::io::Result<BTreeMap<String, String>> {
    let text = fs::read_to_string(file)?;
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    Ok(pairs.map(|(key, value)| (key.trim().into(), value.trim().trim_matches(['"', '\'']).into())).collect())
}

fn read_card(name: String, device: &Path) -> Option<Card> {
    let mut uevent = read_key_values(&device.join("uevent")).ok()?;
    // Class 03 is a display controller; the card's audio function has the same vendor.
    let is_display = uevent.get("PCI_CLASS").is_none_or(|class| class.len() == 5 && class.starts_with('3'));
    let id = uevent.get("PCI_ID")?.strip_prefix("1002:").filter(|_| is_display)?;
    let read_size =
        |file: &str| fs::read_to_string(device.join(file)).ok()?.trim().parse().ok().filter(|bytes| *bytes > 0);
    Some(Card {
        name,
        id: u16::from_str_radix(id, 16).ok()?,
        driver: uevent.remove("DRIVER"),
        vram_bytes: read_size("mem_info_vram_total"),
        gtt_bytes: read_size("mem_info_gtt_total"),
    })
}

/// Every AMD GPU.
pub fn list_cards(root: &Path) -> Vec<Card> {
    let list_entries = |directory: &str| {
        let entries = fs::read_dir(root.join(directory)).into_iter().flatten().flatten();
        entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
    };
    let is_card = |name: &str| name.strip_prefix("card").is_some_and(|number| number.parse::<u32>().is_ok());
    let bound = list_entries("sys/class/drm").filter(|(name, _)| is_card(name));
    let read_node = |(name, path): (String, PathBuf)| {
        let device = path.join("device");
        Some((read_card(name, &device)?, read_key_values(&device.join("uevent")).ok()?.remove("PCI_SLOT_NAME")))
    };
    let nodes = Vec::from_iter(bound.filter_map(read_node));
    let has_node = |card: &Card| {
        nodes.iter().any(|(node, address)| match address {
            Some(address) => *address == card.name,
            None => (node.id, &node.driver) == (card.id, &card.driver),
        })
    };
    // A sandbox may show a working device but hide sys/class/drm.
    let pci_devices = list_entries("sys/bus/pci/devices").filter(|(_, path)| !path.join("drm").exists());
    let mut cards: Vec<Card> = pci_devices.filter_map(|(name, path)| read_card(name, &path)).collect();
    cards.retain(|card| !has_node(card));
    cards.extend(nodes.into_iter().map(|(card, _)| card));
    cards.sort_by(|a, b| a.name.cmp(&b.name));
    cards
}

impl Card {
    pub fn identify_gpu(&self, processor: Option<&Processor>) -> Result<&'static Gpu> {
        let gpu = gpu::find_gpu_by_device_id(self.id)?;
        // Raven2 has Raven's ids and a two-core die.
        let is_raven2 =
            gpu.name == "raven" && processor.is_some_and(|cpu| cpu.model == 32 || cpu.cores == 2 && cpu.model == 24);
        if is_raven2 { gpu::find_gpu("raven2") } else { Ok(gpu) }
    }

    /// `si` or `cik`, for a chip that either of the radeon and amdgpu modules can drive.
    fn get_dual_driver_family(&self) -> Option<&'static str> {
        let gfx = gpu::find_gpu_by_device_id(self.id).ok()?.gfx.as_ref()?;
        [("si", "7"), ("cik", "8")].into_iter().find(|(_, next)| *gfx < Version::new(next)).map(|(family, _)| family)
    }

    /// Why the amdgpu module, which RADV needs, does not drive this GPU.
    pub fn find_driver_problem(&self, root: &Path) -> Option<Failure> {
        let read = |file: &str| fs::read_to_string(root.join(file)).unwrap_or_default();
        let create_failure =
            |cause: Cause, description: &str| Failure::new(cause, format!("{description} the GPU at {}", self.name));
        let create_handover_failure = |description: &str, family: &str| {
            let remediation = format!("Boot with `radeon.{family}_support=0 amdgpu.{family}_support=1`.");
            create_failure(Cause::RadeonModule, description).with_remediation(remediation)
        };
        let is_left_to_radeon =
            |family: &&str| read(&format!("sys/module/amdgpu/parameters/{family}_support")).trim() == "0";
        let is_loaded = root.join("sys/module/amdgpu").exists()
            || KernelModules::from_file(root.join("proc/modules"))
                .is_ok_and(|modules| modules.0.contains_key("amdgpu"));
        let kernel_parameters =
            KernelCmdline::from_file(root.join("proc/cmdline")).map_or_else(|_| Vec::new(), |it| it.0);
        let disables_amdgpu = |option: &&str| {
            matches!(*option, "nomodeset" | "amdgpu.modeset=0")
                || option.contains("blacklist=") && option.contains("amdgpu")
        };

        Some(match (self.driver.as_deref(), self.get_dual_driver_family()) {
            (Some("amdgpu"), _) if self.name.starts_with("card") => return None,
            (Some("amdgpu"), _) => create_failure(Cause::GpuInitFailed, "amdgpu has created no DRM node for"),
            (Some("radeon"), Some(family)) => create_handover_failure("the radeon module holds", family),
            (Some(other), _) => create_failure(Cause::NoDevice, &format!("{other} holds")).with_remediation(format!(
                "Unbind the GPU from {other} in the kernel parameters or in /etc/modprobe.d, and reboot."
            )),
            (None, family) => {
                match (
                    kernel_parameters.iter().map(|option| option.trim()).find(disables_amdgpu),
                    family.filter(is_left_to_radeon),
                ) {
                    (Some(option), _) => create_failure(Cause::NoDevice, "a kernel parameter disables amdgpu for")
                        .with_remediation(format!("Boot without `{option}`.")),
                    (None, Some(family)) => create_handover_failure("amdgpu is configured to ignore", family),
                    (None, None) if is_loaded => {
                        create_failure(Cause::GpuInitFailed, "amdgpu is loaded, and did not start")
                    }
                    (None, None) => create_failure(Cause::NoDevice, "no driver holds")
                        .with_remediation("Load the amdgpu module (`sudo modprobe amdgpu`), and install its firmware."),
                }
            }
        })
    }
}

pub struct Processor {
    pub flags: BTreeSet<String>,
    amd_family: Option<u32>,
    model: u32,
    cores: u32,
}

impl Processor {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join("proc/cpuinfo");
        // procfs-core skips all lines before the first `processor`, and panics on an empty file.
        let parse = || anyhow::Ok(CpuInfo::from_read(b"processor: 0\n".chain(File::open(&path)?))?);
        let info = parse().with_context(|| format!("cannot read {}", path.display()))?;
        let flags = info.flags(0).with_context(|| format!("{} lists no x86 flags", path.display()))?;
        let parse_field = |key: &str| info.get_field(0, key).and_then(|value| value.parse().ok());
        let is_intel = info.vendor_id(0) == Some("GenuineIntel");
        Ok(Self {
            flags: flags.into_iter().map(Into::into).collect(),
            amd_family: parse_field("cpu family").filter(|_| !is_intel),
            model: parse_field("model").unwrap_or(0),
            cores: parse_field("cpu cores").unwrap_or(0),
        })
    }

    /// The catalog entry with the most features, all of which this CPU has. The family only breaks ties.
    pub fn find_best_match(&self) -> Result<&'static Cpu> {
        ensure!(self.flags.contains("lm"), "this CPU is 32-bit (it has no `lm` flag), and a bundle needs x86-64");
        let is_amd = self.flags.contains("sse4a");
        let is_supported =
            |cpu: &&Cpu| cpu.features().is_subset(&self.flags) && (is_amd || cpu.disabled_extensions.is_empty());
        let rank = |cpu: &&Cpu| {
            let same_family = self.amd_family.is_some_and(|family| cpu.families.contains(&family));
            (cpu.features().len(), same_family, is_amd != cpu.disabled_extensions.is_empty())
        };
        CPUS.iter().rev().filter(is_supported).max_by_key(rank).context("this CPU lacks SSE3, which every bundle needs")
    }
}

pub fn read_kernel_version(root: &Path) -> Option<Version> {
    let release = fs::read_to_string(root.join("proc/sys/kernel/osrelease")).ok()?;
    // The suffix of a custom kernel's release often contains a user name.
    release.split(|c: char| !c.is_ascii_digit() && c != '.').next().filter(|it| !it.is_empty()).map(Version::new)
}
