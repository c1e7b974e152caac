//! Reads GPU faults from the kernel log, if this user may read it.

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use oldiron_hardware::diagnose::{self, Finding};
use oldiron_hardware::failure::{Cause, Failure, FailureClass};
use oldiron_hardware::machine::{self, Card, Processor};
use rustix::fs::{Mode, OFlags};

use crate::state::bundle::Bundle;

/// The file that is read instead of the kernel log, if the user has named one.
pub fn get_override_path() -> Option<PathBuf> {
    env::var_os("OLDIRON_KERNEL_LOG").map(Into::into)
}

fn read_kmsg() -> Option<Vec<u8>> {
    let mut kmsg = File::from(rustix::fs::open("/dev/kmsg", OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty()).ok()?);
    // One read gives one record, and fails if the buffer cannot hold it.
    let (mut log, mut record) = (Vec::new(), [0; 8192]);
    loop {
        match kmsg.read(&mut record) {
            Ok(length) if length > 0 => log.extend(&record[..length]),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            _ => return Some(log),
        }
    }
}

/// Members of `adm` or `wheel` may read the journal even if they cannot open /dev/kmsg.
fn read_journal() -> Option<Vec<u8>> {
    let mut journalctl = Command::new("journalctl");
    let output = journalctl.args(["-kbq", "-ocat", "--no-pager"]).stdin(Stdio::null()).output().ok()?;
    (output.status.success() && !output.stdout.is_empty()).then_some(output.stdout)
}

/// The faults of the GPUs at `pci_addresses`, or of any GPU if that is empty. The root cause is first.
pub fn find_device_faults(log: impl Read, pci_addresses: &[String]) -> io::Result<Vec<Finding>> {
    let mut findings = diagnose::scan_for_devices(log, pci_addresses)?;
    findings.retain(|finding| finding.cause.class() == FailureClass::Gpu);
    Ok(findings)
}

/// The addresses of the cards that a bundle for `device_names` may use, including any that the catalog lacks.
fn find_pci_addresses(root: &Path, device_names: &[&str]) -> Vec<String> {
    let processor = Processor::read(root).ok();
    let may_be_used = |card: &Card| {
        card.identify_gpu(processor.as_ref()).map_or(true, |gpu| device_names.contains(&gpu.device_name().as_str()))
    };
    let get_address = |card: Card| {
        // A card with no DRM node is named by its address.
        if !card.name.starts_with("card") {
            return Some(card.name);
        }
        let uevent = fs::read_to_string(root.join("sys/class/drm").join(card.name).join("device/uevent")).ok()?;
        uevent.lines().find_map(|line| line.strip_prefix("PCI_SLOT_NAME=")).map(Into::into)
    };
    // One unknown address must not hide that card's faults.
    machine::list_cards(root)
        .into_iter()
        .filter(may_be_used)
        .map(get_address)
        .collect::<Option<_>>()
        .unwrap_or_default()
}

/// The faults of this bundle's GPUs in `log`, root cause first.
fn find_host_faults(log: &[u8]) -> Vec<Finding> {
    let all_faults = find_device_faults(log, &[]).unwrap_or_default();
    // Most logs have none, and then neither the manifest nor sysfs is read.
    if all_faults.is_empty() {
        return all_faults;
    }
    let Ok(bundle) = Bundle::find() else { return all_faults };
    let device_names = Vec::from_iter(bundle.plan().gpus().map(|gpu| gpu.device_name.as_str()));
    find_device_faults(log, &find_pci_addresses(Path::new("/"), &device_names)).unwrap_or(all_faults)
}

/// The log of this boot, if it can be read without starting a program.
fn read_without_journal() -> Option<Vec<u8>> {
    get_override_path().map_or_else(read_kmsg, |file| fs::read(file).ok())
}

/// The GPU's faults in this boot. It skips the journal, which is too slow to query before every run.
pub fn read_logged_faults() -> Vec<Finding> {
    read_without_journal().map(|log| find_host_faults(&log)).unwrap_or_default()
}

/// Every cause that this boot's log shows, except for faults of other GPUs. None when it cannot be read.
pub fn scan_boot_log() -> Option<Vec<Finding>> {
    let log = if get_override_path().is_some() { read_without_journal() } else { read_kmsg().or_else(read_journal) }?;
    let mut findings = diagnose::scan(log.as_slice()).ok()?;
    findings.retain(|finding| finding.cause.class() != FailureClass::Gpu);
    findings.extend(find_host_faults(&log));
    findings.sort_by_key(|finding| finding.cause);
    Some(findings)
}

/// Returns the fault that requires a reboot, if any. One that may be harmless is left to the self-test.
pub fn find_wedge(faults: &[Finding]) -> Option<Failure> {
    faults.iter().find(|fault| fault.cause == Cause::GpuWedged && !fault.may_be_harmless).cloned().map(Into::into)
}
