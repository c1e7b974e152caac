//! `ironctl warm`: fills Mesa's own cache for a model, running nothing on the GPU.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use oldiron_fit::model::read_header;

use crate::run::settings::Run;
use crate::run::supervisor::SupervisedProcess;
use crate::run::user_options::PROJECTOR;
use crate::run::{cpu, memory, model};
use crate::state::bundle::Bundle;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub fn run(bundle: &Bundle, models: &[PathBuf], flags: &[OsString]) -> Result<()> {
    cpu::check_features(bundle.plan())?;
    models.iter().try_for_each(|model| model::require_model(model))?;
    let run = Run::resolve_with_downloads(bundle, models.first().map(PathBuf::as_path), flags)?;
    let first_model = run.model_config.model.clone().context("the flags name no model: add -m FILE or -hf NAME")?;
    let projector = run.user_options.get(PROJECTOR).map(Into::into);
    let files = Vec::from_iter([first_model].into_iter().chain(models.iter().skip(1).cloned()).chain(projector));
    // A vision or audio encoder is warmed with the model that precedes it.
    for files in files.chunk_by(|_, next| read_header(next).is_ok_and(|header| header.is_projector())) {
        let model = &files[0];
        let mut warm = run.create_probe("warm", &run.model_config);
        for file in files {
            // An absolute path cannot be mistaken for an option.
            warm.arg(std::path::absolute(file)?);
        }
        let mut engine = SupervisedProcess::start(bundle, warm)?;
        let (mut reported_count, mut reported_at) = (0, Instant::now());
        let finished = engine.wait_for_output(|engine| {
            let compiled_count = engine.get_cache_stats().misses;
            if compiled_count > reported_count && reported_at.elapsed() > PROGRESS_INTERVAL {
                eprintln!("{}: compiling shader {compiled_count}", model.display());
                (reported_count, reported_at) = (compiled_count, Instant::now());
            }
        });
        finished.map_err(|failure| anyhow!("cannot warm {} {failure}", model.display()))?;
        let cache = engine.get_cache_stats();
        println!("{}: {} shaders compiled, {} were ready", model.display(), cache.misses, cache.hits);
        if let Some(estimate) =
            memory::estimate_fit(&memory::read_budget(bundle.plan()), model).filter(|estimate| !estimate.fits)
        {
            println!("{} {estimate}", model.display());
        }
    }
    Ok(())
}
