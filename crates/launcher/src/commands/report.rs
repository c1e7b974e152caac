//! `ironctl report`.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use oldiron_formats::report::{self, Report};
use oldiron_formats::tuning::Speed;
use oldiron_hardware::compiler::build_radv_debug;
use oldiron_hardware::failure::FailureClass;
use oldiron_hardware::machine::{self, Processor};
use oldiron_hardware::userland::SystemInfo;
use oldiron_protocol::Kernels;
use oldiron_util::home;
use serde_json::Value;

use crate::commands::bench::{self, Comparison, Workload};
use crate::run::run_limit;
use crate::run::settings::Run;
use crate::run::supervisor::SupervisedProcess;
use crate::state::bundle::{Bundle, TEST_MODEL};
use crate::verify::check;
use crate::verify::machine::list_problems;
use crate::verify::self_test::Depth;

/// Compiles the model's shaders with dumps on, running nothing, and keeps the last dump.
fn dump_failing_shader(run: &Run<'_>, model: &Path) -> Result<Option<String>> {
    let mut command = run.create_probe("warm", &run.model_config);
    command
        .arg(std::path::absolute(model)?)
        .env("RADV_DEBUG", build_radv_debug(run.compiler, ["nocache,preoptir,nir,cs"]));
    let mut engine = SupervisedProcess::start(run.bundle, command)?;
    let failed = engine.wait_for_output(|_| ()).is_err();
    let log = engine.read_log();
    Ok(failed.then(|| log[log.rfind("shader: MESA_SHADER").unwrap_or(0)..].to_owned()))
}

/// Returns each string that identifies the user or the machine with its placeholder, longest first.
fn list_private_strings(bundle: &Bundle, model: Option<&Path>) -> Vec<(String, &'static str)> {
    let format_path = |path: Option<&Path>| path.map(|path| path.display().to_string());
    let home = home::get_home_directory();
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let words = [
        (format_path(Some(&bundle.root)), "<bundle>"),
        (format_path(model.and_then(Path::parent)), "<models>"),
        (format_path(Some(&bundle.cache)), "<cache>"),
        (format_path(home.as_deref()), "<home>"),
        (home.as_deref().and_then(Path::file_name).map(|name| name.display().to_string()), "<user>"),
        (env::var("USER").ok(), "<user>"),
        (env::var("LOGNAME").ok(), "<user>"),
        (env::var("SUDO_USER").ok(), "<user>"),
        (host.split('.').next().map(String::from), "<host>"),
        (Some(host), "<host>"),
    ];
    let mut words: Vec<_> =
        words.into_iter().filter_map(|(word, mask)| Some((word.filter(|it| it.len() > 1)?, mask))).collect();
    words.sort_by_key(|(word, _)| std::cmp::Reverse(word.len()));
    words
}

/// Replaces whole words only, so that the user name `al` does not match in `alloc`.
fn mask_word(text: &str, word: &str, mask: &str) -> String {
    let (mut masked, mut copied_length) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            masked.extend([&text[copied_length..start], mask]);
            copied_length = end;
        }
    }
    masked + &text[copied_length..]
}

fn redact(value: &mut Value, words: &[(String, &str)]) {
    match value {
        Value::String(text) => words.iter().for_each(|(word, mask)| *text = mask_word(text, word, mask)),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, words)),
        Value::Object(fields) => {
            // These hold only catalog identifiers, which a machine's name may happen to equal.
            let is_catalog_key =
                |key: &str| matches!(key, "chip" | "march" | "compiler" | "compilers" | "evidence" | "cause" | "host");
            fields.iter_mut().filter(|(key, _)| !is_catalog_key(key)).for_each(|(_, field)| redact(field, words));
        }
        _ => {}
    }
}

/// Keyed by kernel selection. None if there are no custom kernels to compare.
fn measure_speeds(run: &Run<'_>, model: &Path) -> Option<BTreeMap<String, Speed>> {
    if run.kernels.is_none() || run_limit::check_reached(run.bundle).is_some() {
        return None;
    }
    let Comparison { active, upstream } = bench::compare_kernels(run, model, Workload::DEFAULT).ok()?;
    let mut speeds = BTreeMap::from([(active.kernels?.to_string(), active.on_gpu.speed)]);
    speeds.extend(upstream.map(|speed| (Kernels::Upstream.to_string(), speed)));
    Some(speeds)
}

pub fn collect(bundle: &Bundle, model: Option<&Path>, flags: &[OsString]) -> Result<Value> {
    let root = Path::new("/");
    let run = Run::resolve_with_downloads(bundle, model, flags)?;
    let model = run.model_config.model.as_deref();
    let check = check::run(&run, Depth::Full, false)?;
    let compiler_failed = check.failure.as_ref().is_some_and(|it| it.cause.class() == FailureClass::Compiler);
    let failing_model = model.filter(|_| check.steps.last().is_some_and(|step| step.name == "text"));
    let shader_ir = match compiler_failed {
        true => dump_failing_shader(&run, failing_model.unwrap_or(&bundle.root.join(TEST_MODEL)))?,
        false => None,
    };
    let run = run.reselect_kernels()?;
    let speeds = model.filter(|_| check.passed).and_then(|model| measure_speeds(&run, model)).unwrap_or_default();
    let mut settings = run.environment.get_gpu_variables();
    settings.extend(run.model_config.options.clone());

    // A host file's name and its own variables may hold names, paths and keys.
    let mut plan = bundle.plan().clone();
    plan.host.clone_from(&plan.gpu.chip);
    plan.env.retain(|name, _| settings.contains_key(name));
    let mut report = serde_json::to_value(Report {
        version: report::VERSION,
        bundle: bundle.manifest.id.clone(),
        plan,
        kernel: machine::read_kernel_version(root).unwrap_or_default().0,
        userland: SystemInfo::read(root).userland.map(|userland| userland.name.clone()),
        cpu_flags: Processor::read(root).map(|cpu| Vec::from_iter(cpu.flags)).unwrap_or_default(),
        cards: machine::list_cards(root),
        settings,
        runs_this_boot: bundle.boot.get_run_count(),
        check,
        problems: list_problems(bundle, root),
        shader_ir,
        speeds,
    })?;
    redact(&mut report, &list_private_strings(bundle, model));
    Ok(report)
}

#[test]
fn masks_whole_words_only() {
    assert_eq!(mask_word("al: alloc in /home/al/x, val", "al", "<user>"), "<user>: alloc in /home/<user>/x, val");
}
