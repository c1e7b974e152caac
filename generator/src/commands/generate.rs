//! `oldiron generate`: the committed files that are derived from `hosts/`, the catalog and Cargo's graph.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use camino::Utf8PathBuf;

use crate::codegen::template::render;
use crate::codegen::{arch_header, cargo_workspace, support_page};
use crate::files::{list_directory, write_atomically};
use crate::project::Project;

const GENERATED_DIRECTORY: &str = "nix/generated";

/// Each file's contents, or None for a file to delete.
fn render_files(project: &Project) -> Result<BTreeMap<Utf8PathBuf, Option<String>>> {
    let mut files = BTreeMap::new();
    let mut plans = Vec::new();
    for host_file in project.list_host_files()? {
        let plan = project.plan_host(&host_file)?;
        let previous = files.insert(
            format!("{GENERATED_DIRECTORY}/{}.nix", plan.run.host).into(),
            Some(render(project, "host.nix", &plan)?),
        );
        ensure!(previous.is_none(), "{host_file}: another file in hosts/ also has the host name `{}`", plan.run.host);
        plans.push(plan);
    }
    plans.sort_by(|a, b| a.run.host.cmp(&b.run.host));
    files.insert(cargo_workspace::WORKSPACE_PATH.into(), Some(cargo_workspace::render_workspace(project)?));
    files.insert(arch_header::HEADER_PATH.into(), Some(arch_header::render_header(project)?));
    files.insert("docs/support.md".into(), Some(support_page::render_page(project, &plans)?));
    for file in list_directory(&project.root.join(GENERATED_DIRECTORY)).unwrap_or_default() {
        if file.extension() == Some("nix") {
            files.entry(file.strip_prefix(&project.root)?.to_owned()).or_insert(None);
        }
    }
    Ok(files)
}

fn format_first_difference(old: &str, new: &str) -> String {
    let common_line_count = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
    let get_line = |text: &str| text.lines().nth(common_line_count).unwrap_or("").to_owned();
    format!(":{}\n  - {}\n  + {}", common_line_count + 1, get_line(old), get_line(new))
}

/// Writes nothing until everything has rendered.
pub fn run(project: &Project, check: bool) -> Result<()> {
    project.require_checkout("generate")?;
    let mut stale_count = 0;
    for (name, expected) in render_files(project)? {
        let path = project.root.join(&name);
        let actual = fs::read_to_string(&path).ok();
        match (&expected, check) {
            _ if actual == expected => continue,
            (_, true) => eprintln!(
                "{name}{}",
                format_first_difference(&actual.unwrap_or_default(), &expected.unwrap_or_default())
            ),
            (Some(contents), false) => write_atomically(&path, contents).inspect(|()| eprintln!("wrote {name}"))?,
            (None, false) => fs::remove_file(&path).inspect(|()| eprintln!("removed {name}"))?,
        }
        stale_count += 1;
    }
    ensure!(!check || stale_count == 0, "{stale_count} generated files are out of date: run `oldiron generate`");
    Ok(())
}
