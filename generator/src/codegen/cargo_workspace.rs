//! What Nix needs to build the workspace's own programs, from Cargo's graph.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, NodeDep, Package, PackageId};
use serde::Serialize;

use super::template::render;
use crate::project::Project;

pub const WORKSPACE_PATH: &str = "nix/generated/cargo/workspace.nix";

#[derive(Serialize)]
struct Program {
    name: String,
    package: String,
    members: BTreeSet<String>,
    /// The members' `lib.rs` and `main.rs` files.
    roots: BTreeSet<String>,
    embeds: Vec<String>,
    crates: BTreeMap<String, Option<String>>,
}

fn read_metadata(project: &Project, options: &[&str]) -> Result<Metadata> {
    let options: Vec<String> = ["--locked"].iter().chain(options).map(|option| (*option).into()).collect();
    MetadataCommand::new().current_dir(&project.root).other_options(options).exec().context("cannot read Cargo's graph")
}

fn collect_dependencies<'a>(
    graph: &'a Metadata,
    root: &'a PackageId,
    should_follow: impl Fn(&NodeDep) -> bool,
) -> Vec<&'a Package> {
    let nodes: BTreeMap<_, _> =
        graph.resolve.iter().flat_map(|resolve| &resolve.nodes).map(|node| (&node.id, node)).collect();
    let (mut seen, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(nodes[id].deps.iter().filter(|dep| should_follow(dep)).map(|dep| &dep.pkg));
        }
    }
    seen.into_iter().map(|id| &graph[id]).collect()
}

fn describe_program(package: &Package, name: &str, all_platforms: &Metadata, linux_only: &Metadata) -> Result<Program> {
    let is_linked = |dep: &NodeDep| dep.dep_kinds.iter().any(|it| it.kind == DependencyKind::Normal);
    let linked = collect_dependencies(linux_only, &package.id, is_linked);
    let (members, third_party): (Vec<_>, Vec<_>) =
        collect_dependencies(all_platforms, &package.id, |_| true).into_iter().partition(|it| it.source.is_none());
    let get_member_directory = |member: &Package| {
        let manifest = member.manifest_path.strip_prefix(&all_platforms.workspace_root)?;
        Ok(manifest.parent().context("a manifest has no parent directory")?.to_string())
    };
    let embeds = std::fs::read_to_string(package.manifest_path.with_file_name("embedded.txt")).unwrap_or_default();
    let describe_crate = |it: &Package| {
        let license = linked
            .iter()
            .any(|linked| linked.id == it.id)
            .then(|| it.license.clone().context("a crate names no licence"));
        Ok((format!("{}-{}", it.name, it.version), license.transpose().with_context(|| it.name.to_string())?))
    };
    let roots =
        members.iter().flat_map(|member| &member.targets).filter(|it| it.is_lib() || it.is_cdylib() || it.is_bin());
    Ok(Program {
        name: name.into(),
        package: package.name.to_string(),
        members: members.iter().copied().map(get_member_directory).collect::<Result<_>>()?,
        roots: roots
            .map(|root| Ok(root.src_path.strip_prefix(&all_platforms.workspace_root)?.to_string()))
            .collect::<Result<_>>()?,
        embeds: embeds.lines().map(Into::into).collect(),
        crates: third_party.into_iter().map(describe_crate).collect::<Result<_>>()?,
    })
}

/// An installed `oldiron` builds `ironctl` from its embedded sources.
fn ensure_launcher_is_embedded(programs: &[Program]) -> Result<()> {
    let find_program = |name: &str| {
        programs.iter().find(|program| program.name == name).with_context(|| format!("no package builds {name}"))
    };
    let embedded = &find_program("oldiron")?.embeds;
    for member in &find_program("ironctl")?.members {
        ensure!(embedded.contains(member), "ironctl depends on {member}: add it to generator/embedded.txt");
    }
    Ok(())
}

pub fn render_workspace(project: &Project) -> Result<String> {
    let all_platforms = read_metadata(project, &[])?;
    let linux_only = read_metadata(project, &["--filter-platform", "x86_64-unknown-linux-gnu"])?;
    let mut programs = Vec::new();
    for package in all_platforms.workspace_packages().into_iter().filter(|package| package.name != "oldiron-tests") {
        for target in package.targets.iter().filter(|target| target.is_bin() || target.is_cdylib()) {
            let file = if target.is_bin() { target.name.clone() } else { format!("lib{}.so", target.name) };
            programs.push(describe_program(package, &file, &all_platforms, &linux_only)?);
        }
    }
    ensure_launcher_is_embedded(&programs)?;
    programs.sort_by(|a, b| a.name.cmp(&b.name));
    render(project, "workspace.nix", &serde_json::json!({ "programs": programs }))
}
