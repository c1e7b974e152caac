//! `oldiron build`: from a host file to `dist/`.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::{env, fs};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use oldiron_fit::budget::MemoryBudget;
use oldiron_fit::estimate::FitEstimate;
use oldiron_fit::model;
use oldiron_fit::requirements::MemoryRequirements;

use crate::cache::create_scratch_directory;
use crate::codegen::cargo_workspace;
use crate::codegen::template::render;
use crate::dist;
use crate::fetch::{self, Fetcher};
use crate::files::list_directory;
use crate::nix::{Nix, store_path};
use crate::plan::Plan;
use crate::process::is_installed;
use crate::project::Project;

#[derive(Debug, clap::Args)]
pub struct Build {
    /// A name in hosts/, or a host file
    host: String,
    /// The directory for HOST/ and HOST.tar.xz
    #[arg(long = "out", value_name = "DIRECTORY", default_value = "dist")]
    output_directory: Utf8PathBuf,
    /// Take missing downloads from this directory, and nothing from the network
    #[arg(long, value_name = "DIRECTORY")]
    from: Option<Utf8PathBuf>,
    /// Nix's remote builders
    #[arg(long)]
    builders: Option<String>,
    /// Nix's binary caches
    #[arg(long)]
    substituters: Option<String>,
    /// Any other Nix setting
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"])]
    option: Vec<String>,
}

/// Expands `~/`, and resolves a relative `model` against the directory of `host_file`.
fn resolve_model_path(host_file: &Utf8Path, model: &str) -> Utf8PathBuf {
    match (model.strip_prefix("~/"), env::var("HOME")) {
        (Some(rest), Ok(home)) => Utf8Path::new(&home).join(rest),
        _ => host_file.with_file_name("").join(model),
    }
}

/// Writes this build's inputs to `directory`, so that nix/generated is neither needed nor modified.
fn write_inputs(
    project: &Project,
    plan: &Plan,
    models: &[Utf8PathBuf],
    offline: bool,
    directory: &Utf8Path,
) -> Result<()> {
    fs::write(directory.join("host.nix"), render(project, "host.nix", plan)?)?;
    // Cargo downloads crates to resolve its dependency graph.
    match project.is_checkout && !offline && is_installed("cargo") {
        true => fs::write(directory.join("workspace.nix"), cargo_workspace::render_workspace(project)?)?,
        false => {
            fs::copy(project.root.join(cargo_workspace::WORKSPACE_PATH), directory.join("workspace.nix")).map(drop)?
        }
    }
    fs::create_dir(directory.join("patches"))?;
    for patch in &project.patches {
        let Some(source) = &patch.external_directory else { continue };
        let copy = directory.join("patches").join(&patch.name);
        fs::create_dir(&copy)?;
        for diff in list_directory(source)?.iter().filter(|file| file.extension() == Some("diff")) {
            fs::copy(diff, copy.join(diff.strip_prefix(source)?))?;
        }
    }
    fs::create_dir(directory.join("models"))?;
    // Models are precompiled in file name order, and a projector must follow its model.
    (0..).zip(models).try_for_each(|(index, model)| copy_headers(model, &directory.join(format!("models/{index:04}"))))
}

/// The weights are never read.
fn copy_headers(model: &Utf8Path, destination: &Utf8Path) -> Result<()> {
    let (name, suffixes) = model::split_shard_names(model.as_str());
    for suffix in suffixes {
        let shard = format!("{name}{suffix}");
        let length = model::read_shard_header(shard.as_ref())?.length;
        io::copy(&mut File::open(shard)?.take(length), &mut File::create(format!("{destination}{suffix}"))?)?;
    }
    Ok(())
}

/// Precompilation succeeds for a model of any size, so it does not show that the model fits.
fn warn_about_oversized_models(plan: &Plan, models: &[Utf8PathBuf]) {
    for file in models {
        let requirements =
            model::read_header(file.as_ref()).and_then(|header| MemoryRequirements::from_header(&header));
        let estimate =
            requirements.map(|requirements| FitEstimate::new(&requirements, &MemoryBudget::from_plan(&plan.run)));
        if let Some(estimate) = estimate.ok().filter(|estimate| !estimate.fits) {
            eprintln!("warning: {file} {estimate}");
        }
    }
}

impl Build {
    fn configure_nix(&self) -> Result<Nix> {
        let mut nix = Nix::detect()?;
        let named = [("builders", &self.builders), ("substituters", &self.substituters)];
        let named = named.into_iter().filter_map(|(name, value)| Some([name, value.as_deref()?]));
        for [name, value] in named.chain(self.option.chunks(2).map(|pair| [&*pair[0], &*pair[1]])) {
            nix.options.push((name.into(), value.into()));
        }
        Ok(nix)
    }

    pub fn run(&self, project: &Project, extra_models: &[Utf8PathBuf]) -> Result<String> {
        let host_file = project.find_host_file(&self.host)?;
        let plan = project.plan_host(&host_file)?;
        let models: Vec<_> = plan
            .models
            .iter()
            .map(|model| resolve_model_path(&host_file, model))
            .chain(extra_models.to_vec())
            .collect();
        if !models.is_empty() && plan.build.warm.is_empty() {
            eprintln!("shaders cannot be precompiled for this host: use `ironctl warm` on the target");
        }
        let (_guard, inputs) = create_scratch_directory()?;
        write_inputs(project, &plan, &models, self.from.is_some(), &inputs)?;
        warn_about_oversized_models(&plan, &models);

        let nix = self.configure_nix()?;
        let fetcher = Fetcher { project, nix: &nix, directory: self.from.as_deref() };
        let downloads = fetch::list_downloads(project, &[&plan.run.versions])?;
        fetcher.fetch(downloads.iter().filter(|download| download.is_needed_to_evaluate()))?;
        let derivations =
            nix.instantiate(project, &[("inputs", inputs.into())], &["bundle".into(), "tarball".into()])?;
        // Outputs that a binary cache substitutes need no sources.
        let pending_builds = nix.list_pending_builds(&derivations)?;
        let needed: HashSet<&str> =
            pending_builds.iter().map(|derivation| store_path::get_derivation_name(derivation)).collect();
        let missing = Vec::from_iter(downloads.iter().filter(|download| needed.contains(download.name.as_str())));
        fetcher.fetch(missing.iter().copied())?;

        let build_count =
            if missing.is_empty() { pending_builds.len() } else { nix.list_pending_builds(&derivations)?.len() };
        let build_result = nix.realise(&format!("{}.build", plan.run.host), &derivations, build_count);
        let gc_root_result = nix.add_gc_roots(&format!("{}.parts", plan.run.host), &derivations);
        let outputs = build_result?;
        gc_root_result.context("cannot add GC roots for the build's dependencies")?;
        let [bundle, tarball] = outputs.as_slice() else { anyhow::bail!("Nix built {outputs:?}") };
        let directory = self.output_directory.join(&plan.run.host);
        dist::publish(bundle, tarball, &directory).with_context(|| format!("cannot write {directory}"))?;
        Ok(format!("{directory}\n{directory}.tar.xz\n"))
    }
}
