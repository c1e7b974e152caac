//! `detect`: writes a host file for a machine.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use oldiron_util::names;
use serde::Deserialize;

use crate::failure::Failure;
use crate::gpu::Gpu;
use crate::machine::{self, Card, Processor};
use crate::userland::{self, SystemInfo};
use crate::version::Version;
use crate::{catalog, cpu, gtt, size};

pub static MESA_RELEASES: LazyLock<Vec<MesaRelease>> =
    LazyLock::new(|| catalog::load(include_str!("../catalog/mesa-releases.yaml")));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MesaRelease {
    pub version: Version,
    pub kernel: Version,
}

/// Print a host file for this machine
#[derive(Debug, clap::Args)]
pub struct Detect {
    /// Read sys/, proc/ and etc/ under this directory
    #[arg(long, default_value = "/")]
    pub root: PathBuf,
    /// Describe only this one of several GPUs, such as card1
    #[arg(long)]
    pub card: Option<String>,
    /// The VRAM size, if the kernel does not report it
    #[arg(long)]
    pub vram: Option<String>,
    /// The CPU's -march name, instead of detecting it
    #[arg(long)]
    pub cpu: Option<String>,
    /// The distribution, instead of detecting it
    #[arg(long)]
    pub userland: Option<String>,
}

fn describe_driver_problem(problem: &Failure) -> String {
    format!("RADV needs the amdgpu module, but {} ({}).", problem.detail, problem.cause)
}

impl Detect {
    pub fn generate_host_file(&self) -> Result<String> {
        let processor = Processor::read(&self.root);
        let mut notes = Vec::new();
        let gpus = self.select_gpus(processor.as_ref().ok(), &mut notes)?;
        for problem in gpus.iter().filter_map(|(card, _)| card.find_driver_problem(&self.root)) {
            notes.extend([describe_driver_problem(&problem), problem.remediation]);
        }
        let mesa = self.select_older_mesa(&mut notes).map(|version| format!("mesa: {version}\n")).unwrap_or_default();
        notes.iter().for_each(|note| eprintln!("{note}"));

        let keys = gpus.iter().map(|(card, gpu)| self.format_gpu_keys(card, gpu)).collect::<Result<Vec<_>>>()?;
        let gpu_yaml: String = match keys.as_slice() {
            [only] => format!("  {}\n", only.join("\n  ")),
            multiple => multiple.iter().map(|keys| format!("  - {}\n", keys.join("\n    "))).collect(),
        };
        let mut titles: Vec<&str> = gpus.iter().map(|(_, gpu)| gpu.title.as_str()).collect();
        titles.dedup();
        let cpu = match &self.cpu {
            Some(name) => cpu::find_cpu(name)?,
            None => processor.context("cannot detect the CPU: specify it with --cpu")?.find_best_match()?,
        };
        let userland = match &self.userland {
            Some(name) => userland::find_userland(name)?,
            None => SystemInfo::read(&self.root).select_userland()?,
        };
        let notes: String = notes.iter().map(|note| format!("# {note}\n")).collect();
        Ok(format!(
            "{notes}description: {}\ngpu:\n{gpu_yaml}cpu: {}\nuserland: {}\n{mesa}",
            titles.join(" and "),
            cpu.march,
            userland.name
        ))
    }

    /// The release for the `mesa` key, if the kernel is too old for the default.
    fn select_older_mesa(&self, notes: &mut Vec<String>) -> Option<&'static Version> {
        let default = MESA_RELEASES.first()?;
        let kernel = machine::read_kernel_version(&self.root).filter(|kernel| *kernel < default.kernel)?;
        // Enterprise kernels backport graphics drivers, so a kernel below every minimum gets the oldest release.
        let selected = MESA_RELEASES.iter().find(|mesa| mesa.kernel <= kernel).or(MESA_RELEASES.last())?;
        let unsupported = if selected.kernel <= kernel { default } else { selected };
        notes.push(format!("This is Linux {kernel}, and Mesa {} needs {}.", unsupported.version, unsupported.kernel));
        Some(&selected.version)
    }

    /// Discrete GPUs sort before APUs, then by descending VRAM size.
    fn select_gpus(&self, processor: Option<&Processor>, notes: &mut Vec<String>) -> Result<Vec<(Card, &'static Gpu)>> {
        let mut cards = machine::list_cards(&self.root);
        ensure!(!cards.is_empty(), "no AMD GPU in {}", self.root.join("sys/class/drm").display());
        if let Some(requested) = &self.card {
            let choices: Vec<&str> = cards.iter().map(|card| card.name.as_str()).collect();
            ensure!(choices.contains(&requested.as_str()), names::format_unknown("card", requested, &choices));
            cards.retain(|card| card.name == *requested);
        }
        let rank = |card: &Card| card.identify_gpu(processor).ok().map(|gpu| (!gpu.apu, card.vram_bytes));
        cards.sort_by_key(|card| std::cmp::Reverse(rank(card)));
        let first = cards.remove(0);
        let mut gpus = vec![(first.clone(), first.identify_gpu(processor)?)];
        for card in cards {
            // `ironctl check` would fail if the host file listed an unusable GPU.
            match (card.identify_gpu(processor), card.find_driver_problem(&self.root)) {
                (Ok(gpu), None) => gpus.push((card, gpu)),
                (Ok(gpu), Some(problem)) => notes.push(format!(
                    "Left out: {}, as {} ({}). {}",
                    gpu.name, problem.detail, problem.cause, problem.remediation
                )),
                (Err(reason), _) => notes.push(format!("Left out: {reason}")),
            }
        }
        Ok(gpus)
    }

    fn format_gpu_keys(&self, card: &Card, gpu: &Gpu) -> Result<Vec<String>> {
        let gtt_bytes = gtt::read_usable_bytes(&self.root, card).filter(|bytes| gpu.apu && *bytes >= 16 * size::MIB);
        let keys = [
            format!("chip: {}", gpu.name),
            format!("vram: {}", size::format_size(self.resolve_vram_bytes(card, gpu)?)),
        ];
        Ok(keys.into_iter().chain(gtt_bytes.map(|bytes| format!("gtt: {}", size::format_size(bytes)))).collect())
    }

    fn resolve_vram_bytes(&self, card: &Card, gpu: &Gpu) -> Result<u64> {
        match (&self.vram, card.vram_bytes) {
            (Some(text), _) => size::parse_memory_size(text).context("--vram"),
            // The reported size excludes memory that the firmware reserves.
            (None, Some(bytes)) if bytes > size::GIB / 2 => Ok(bytes.next_multiple_of(128 * size::MIB)),
            (None, Some(bytes)) => Ok(bytes),
            (None, None) if io::stdin().is_terminal() => {
                eprint!("The kernel does not report the VRAM size of this {}. How much (such as 2 GiB)? ", gpu.name);
                size::parse_memory_size(&io::stdin().lines().next().context("no VRAM size was given")??)
            }
            (None, None) => {
                let reason = card.find_driver_problem(&self.root).map(|problem| format!(" ({})", problem.cause));
                bail!(
                    "the kernel does not report the VRAM size of the {} at {}{}: specify it with --vram, such as --vram '2 GiB'",
                    gpu.name,
                    card.name,
                    reason.unwrap_or_default()
                )
            }
        }
    }
}
