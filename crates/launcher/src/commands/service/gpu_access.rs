//! Whether the service can open the GPU's render node, now and before anyone has logged in.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use oldiron_formats::report::Evidence;
use oldiron_hardware::failure::{Cause, Failure};
use rustix::fs::{Access, access};
use rustix::process::{getegid, geteuid, getgroups};

use crate::run::environment;
use crate::run::settings::Run;
use crate::verify::machine;

fn list_amdgpu_render_nodes() -> Vec<PathBuf> {
    let is_amdgpu = |entry: &fs::DirEntry| {
        let uevent = fs::read_to_string(entry.path().join("device/uevent")).unwrap_or_default();
        uevent.lines().any(|line| line == "DRIVER=amdgpu")
    };
    let entries = fs::read_dir("/sys/class/drm").into_iter().flatten().flatten();
    let render_nodes = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"));
    let paths = render_nodes.filter(is_amdgpu).map(|entry| Path::new("/dev/dri").join(entry.file_name()));
    paths.filter(|path| path.exists()).collect()
}

fn count_required_nodes(run: &Run<'_>) -> usize {
    let plan = run.bundle.plan();
    if run.uses_gpu() && environment::detect_evidence(plan) == Evidence::Target { plan.gpus().count() } else { 0 }
}

/// Returns why this process cannot open a render node for each of the host's GPUs, if it cannot.
pub fn find_problem(run: &Run<'_>) -> Option<Failure> {
    let (required_count, nodes) = (count_required_nodes(run), list_amdgpu_render_nodes());
    if nodes.len() < required_count {
        let detail = format!("/dev/dri has {} of the host's {required_count} amdgpu render nodes", nodes.len());
        return Some(
            Failure::new(Cause::NoDevice, detail).with_remediation("If that does not change, run `ironctl doctor`."),
        );
    }
    let (usable, denied): (Vec<_>, Vec<_>) =
        nodes.iter().partition(|node| access(*node, Access::READ_OK | Access::WRITE_OK).is_ok());
    let node = denied.first().filter(|_| usable.len() < required_count)?;
    let failure = Failure::new(Cause::RenderPermission, format!("cannot open {}", node.display()));
    Some(failure.with_remediation(format_group_advice(node)))
}

fn format_group_advice(node: &Path) -> String {
    let group_id = fs::metadata(node).map_or(0, |metadata| metadata.gid());
    let groups = fs::read_to_string("/etc/group").unwrap_or_default();
    let name = find_group_name(&groups, group_id).filter(|_| group_id != 0).unwrap_or("render");
    // A user's systemd that lingers keeps the groups that it started with.
    format!("Run `sudo usermod -aG {name} $USER`, and reboot.")
}

fn find_group_name(groups: &str, group_id: u32) -> Option<&str> {
    groups.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
        [name, _password, id, _members] if id.parse() == Ok(group_id) => Some(name),
        _ => None,
    })
}

struct Credentials {
    user_id: u32,
    group_ids: Vec<u32>,
}

impl Credentials {
    fn read_current() -> Result<Self> {
        let group_ids = getgroups()?.into_iter().chain([getegid()]).map(|id| id.as_raw()).collect();
        Ok(Self { user_id: geteuid().as_raw(), group_ids })
    }

    /// Ignores ACLs, because logind grants one (`uaccess`) only for the length of a local login.
    fn has_access_by_mode(&self, mode: u32, owner_id: u32, group_id: u32) -> bool {
        let shift = match () {
            () if self.user_id == owner_id => 6,
            () if self.group_ids.contains(&group_id) => 3,
            () => 0,
        };
        self.user_id == 0 || (mode >> shift) & 0o6 == 0o6
    }
}

/// Fails if the service would wait for its GPU indefinitely, and warns if it would wait for a login.
pub fn check_for_install(run: &Run<'_>) -> Result<()> {
    if let Some(problem) = find_problem(run) {
        // The machine's problems name the reason for a missing node, such as the radeon module.
        let reason = machine::list_gpu_problems(run.bundle.plan(), Path::new("/")).into_iter().next();
        return Err(reason.filter(|_| problem.cause == Cause::NoDevice).unwrap_or(problem).into());
    }
    let credentials = Credentials::read_current()?;
    let (usable, denied): (Vec<_>, Vec<_>) = list_amdgpu_render_nodes().into_iter().partition(|node| {
        fs::metadata(node).is_ok_and(|it| credentials.has_access_by_mode(it.mode(), it.uid(), it.gid()))
    });
    if let Some(node) = denied.first().filter(|_| usable.len() < count_required_nodes(run)) {
        eprintln!(
            "oldiron: warning ({}): you are not in the group of {}, so after a boot the service waits until you log \
            in at this machine's own screen.\n  {}",
            Cause::RenderPermission,
            node.display(),
            format_group_advice(node)
        );
    }
    Ok(())
}

#[test]
fn access_without_a_login_needs_the_group_of_the_node() {
    const RENDER: u32 = 105;
    let has_access = |user_id, group_ids: &[u32], mode| {
        Credentials { user_id, group_ids: group_ids.into() }.has_access_by_mode(mode, 0, RENDER)
    };
    assert!(!has_access(1000, &[1000, 44], 0o660));
    assert!(!has_access(1000, &[RENDER], 0o640));
    assert!(has_access(1000, &[1000, RENDER], 0o660));
    assert!(has_access(1000, &[1000], 0o666));
    assert!(has_access(0, &[0], 0o000));
    assert_eq!(find_group_name("video:x:44:you\n+\nrender:x:105:\n", RENDER), Some("render"));
}
