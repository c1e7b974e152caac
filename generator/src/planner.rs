//! Computes a host's plan from the catalog, the patches and the lock. It does no I/O.

use std::collections::BTreeMap;

use anyhow::Result;
use oldiron_fit::budget::MemoryBudget;
use oldiron_formats::plan::{self, RunPlan};
use oldiron_hardware::compiler::{Compiler, build_radv_debug};
use oldiron_hardware::condition::BuildContext;
use oldiron_hardware::gpu::SHADER_CLASSES;
use oldiron_hardware::quirk::{QUIRKS, Quirk};
use oldiron_hardware::variables::{Env, MAX_WORKGROUP_SIZE};
use oldiron_hardware::version::Version;

use crate::cmake::build_cmake_flags;
use crate::gpu_env;
use crate::host::Host;
use crate::host::gpus::HostGpu;
use crate::lock::Lock;
use crate::patches::{Patch, PatchTarget};
use crate::plan::{Build, Decision, Plan, Userland};

/// Without it a cache made on the simulated GPU could give a false hit.
const CACHE_KEY_PATCH: &str = "radv-cache-key";
/// From this version on, only a debug build of RADV honours `RADV_DEBUG=llvm`.
const FIRST_MESA_WITHOUT_LLVM: &str = "25.3";
/// The prefixes of the variables that change which shaders are compiled, or how.
const SHADER_VARIABLE_PREFIXES: [&str; 5] = ["RADV_", "ACO_", "GGML_", "LLAMA_ARG_CACHE_TYPE_", MAX_WORKGROUP_SIZE];

/// A class's shaders are a superset of those of any class that omits more.
fn select_shader_class(host: &Host) -> &'static String {
    let classes = host.gpus.iter().map(|gpu| &gpu.chip.shader_class);
    classes.min_by_key(|class| SHADER_CLASSES[*class].omit.len()).expect("a host has a GPU")
}

fn is_software(host: &Host) -> bool {
    host.gpus[0].chip.gfx.is_none()
}

fn build_defaults(host: &Host, quirks: &[&Quirk]) -> Env {
    let mut defaults =
        MemoryBudget::from_gpus(host.gpus.iter().map(HostGpu::to_plan_gpu).collect()).build_default_env();
    defaults.extend(quirks.iter().flat_map(|quirk| quirk.defaults.clone()));
    defaults
}

fn build_env(host: &Host, quirks: &[&Quirk], compiler: Compiler) -> Env {
    let layers = Vec::from_iter(quirks.iter().map(|quirk| &quirk.env).chain([&host.env]));
    let mut env = Env::from_iter(layers.iter().copied().flat_map(Env::clone));
    env.extend(SHADER_CLASSES[select_shader_class(host)].env.clone());
    if is_software(host) {
        // llama.cpp skips a software device unless it is listed.
        env.insert("GGML_VK_VISIBLE_DEVICES".into(), "0".into());
    } else {
        let flags =
            build_radv_debug(compiler, layers.iter().filter_map(|layer| layer.get("RADV_DEBUG").map(String::as_str)));
        env.remove("RADV_DEBUG");
        env.extend((!flags.is_empty()).then(|| ("RADV_DEBUG".into(), flags)));
    }
    env
}

fn create_decision(name: &str, description: &str, result: Result<(), String>) -> Decision {
    Decision { name: name.into(), applies: result.is_ok(), reason: result.err().unwrap_or_else(|| description.into()) }
}

struct Compilers {
    default: Compiler,
    /// All compilers in the driver.
    included: Vec<Compiler>,
}

fn select_compilers(host: &Host, all_compilers_context: BuildContext<'_>) -> Result<Compilers> {
    if is_software(host) {
        return match host.compiler {
            Some(Compiler::Aco) => {
                Err(host.source.create_error(&["compiler"], "software Vulkan compiles only with llvm"))
            }
            _ => Ok(Compilers { default: Compiler::Llvm, included: vec![Compiler::Llvm] }),
        };
    }
    let preferred = QUIRKS
        .iter()
        .filter(|quirk| quirk.condition.evaluate(all_compilers_context).is_ok())
        .find_map(|quirk| quirk.compiler);
    let compiler = host.compiler.or(preferred).unwrap_or(Compiler::Aco);
    let has_llvm_flag = |flags: &String| flags.split([',', ' ']).any(|flag| flag == "llvm");
    if compiler == Compiler::Aco && host.env.get("RADV_DEBUG").is_some_and(has_llvm_flag) {
        return Err(host.source.create_error(&["env", "RADV_DEBUG"], "choose the compiler with `compiler: llvm`"));
    }
    if compiler == Compiler::Aco {
        return Ok(Compilers { default: compiler, included: vec![compiler] });
    }
    if *all_compilers_context.mesa >= Version::new(FIRST_MESA_WITHOUT_LLVM) {
        let message =
            format!("a release build of Mesa {} ignores llvm: choose aco, or Mesa 25.2", all_compilers_context.mesa);
        return Err(host.source.create_error(&["compiler"], message));
    }
    Ok(Compilers { default: compiler, included: vec![Compiler::Llvm, Compiler::Aco] })
}

/// A patch's diff for the selected versions, or why it has none.
type DiffSelector<'a> = dyn Fn(&Patch) -> Result<String, String> + 'a;

/// The patch decisions for one host.
#[derive(Default)]
struct PatchDecisions {
    decisions: Vec<Decision>,
    /// The names of the patches that fix a bug on this host.
    fixes: Vec<String>,
    warnings: Vec<String>,
}

/// Fails if the host has a known bug whose patch has no diff for its versions.
fn decide_patches(
    host: &Host,
    patches: &[Patch],
    select_diff: &DiffSelector<'_>,
    context: BuildContext<'_>,
) -> Result<PatchDecisions> {
    let mut result = PatchDecisions::default();
    for patch in patches {
        let Patch { name, description, .. } = patch;
        let applicability = match &patch.fixes {
            _ if patch.source != PatchTarget::LlamaCpp && is_software(host) => Err("the host has no Radeon".into()),
            Some(condition) => condition.evaluate(context),
            None => Ok(()),
        };
        let compatibility = select_diff(patch).map(drop);
        let create_version_error =
            |message: String| host.source.create_error(&[patch.source.get_host_file_key()], message);
        match (&applicability, &compatibility) {
            (Ok(()), Err(reason)) if patch.fixes.is_some() => {
                let chip = Vec::from_iter(context.gpus.iter().map(|gpu| gpu.name.as_str())).join(" or ");
                return Err(create_version_error(format!(
                    "known to be wrong: {chip} needs the patch {name}, which does not fit: {reason}.\n  {description}"
                )));
            }
            (Ok(()), Err(reason)) if patch.external_directory.is_some() => {
                return Err(create_version_error(format!("your patch {name} does not fit: {reason}")));
            }
            (Ok(()), Err(reason)) => {
                let warning = create_version_error(format!("the patch {name} is left out: {reason}.\n  {description}"));
                result.warnings.push(warning.to_string());
            }
            (Ok(()), Ok(())) if patch.fixes.is_some() => result.fixes.push(name.clone()),
            _ => {}
        }
        result.decisions.push(create_decision(name, description, applicability.and(compatibility)));
    }
    Ok(result)
}

pub fn create_plan(host: &Host, patches: &[Patch], lock: &Lock) -> Result<Plan> {
    let (mesa_name, mesa) =
        lock.find_mesa(host.mesa.as_deref()).map_err(|error| host.source.create_error(&["mesa"], error))?;
    let retired = host.llama_cpp.as_deref().filter(|pinned| lock.has_retired(pinned));
    let pinned = host.llama_cpp.as_deref().filter(|_| retired.is_none());
    let llama_cpp = lock.find_llama_cpp(pinned).map_err(|error| host.source.create_error(&["llama-cpp"], error))?;
    let tools = lock.get_tool_versions()?;
    let (chips, userland) = (Vec::from_iter(host.gpus.iter().map(|gpu| gpu.chip)), host.userland);
    if userland.glibc < tools.glibc {
        let message = format!("{} has glibc {}, and a bundle needs {}", userland.name, userland.glibc, tools.glibc);
        return Err(host.source.create_error(&["userland"], message));
    }

    let mesa_version = Version::new(mesa_name);
    let all_compilers_context = BuildContext {
        gpus: &chips,
        compilers: &[Compiler::Llvm, Compiler::Aco],
        mesa: &mesa_version,
        llvm: &tools.llvm,
        llama_cpp,
    };
    let Compilers { default: compiler, included: compilers } = select_compilers(host, all_compilers_context)?;
    let context = BuildContext { compilers: &compilers, ..all_compilers_context };
    let quirks: Vec<&Quirk> = QUIRKS.iter().filter(|quirk| quirk.condition.evaluate(context).is_ok()).collect();
    // The simulator is always built from the default Mesa.
    let simulator_mesa = Version::new(&lock.defaults.mesa);
    let select_diff = |patch: &Patch| match patch.source {
        PatchTarget::Simulator => patch.select_diff(BuildContext { mesa: &simulator_mesa, ..context }),
        PatchTarget::Mesa | PatchTarget::LlamaCpp => patch.select_diff(context),
    };
    let PatchDecisions { mut decisions, fixes, mut warnings } = decide_patches(host, patches, &select_diff, context)?;
    warnings.extend(retired.map(|retired| {
        let message = format!(
            "llama.cpp {retired} is no longer supported, so this is planned with {llama_cpp}: \
            delete the line, or write `llama-cpp: {llama_cpp}`"
        );
        host.source.create_error(&["llama-cpp"], message).to_string()
    }));
    decisions.extend(
        QUIRKS.iter().map(|quirk| create_decision(&quirk.name, &quirk.description, quirk.condition.evaluate(context))),
    );

    let baseline_cpu = host.cpu.find_baseline();
    let list_diffs = |filter: &dyn Fn(&Patch) -> bool| -> Vec<String> {
        let is_for_these_compilers =
            |patch: &Patch| patch.fixes.as_ref().and_then(|it| it.compiler).is_none_or(|it| compilers.contains(&it));
        let selected = patches.iter().filter(|patch| filter(patch) && is_for_these_compilers(patch));
        selected.filter_map(|patch| select_diff(patch).ok()).collect()
    };
    let mut warm = BTreeMap::new();
    if decisions.iter().any(|decision| decision.name == CACHE_KEY_PATCH && decision.applies) {
        for compiler in &compilers {
            let mut env = build_env(host, &quirks, *compiler);
            env.retain(|name, _| SHADER_VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
            warm.insert(*compiler, env);
        }
    }

    let run = RunPlan {
        host: host.name.clone(),
        gpu: host.gpus[0].to_plan_gpu(),
        more_gpus: host.gpus[1..].iter().map(HostGpu::to_plan_gpu).collect(),
        cpu: plan::Cpu { march: host.cpu.march.clone(), features: host.cpu.features() },
        kernel: plan::Kernel {
            minimum: mesa.kernel.clone(),
            notes: quirks.iter().filter_map(|quirk| quirk.kernel.clone()).collect(),
        },
        compiler,
        versions: plan::Versions {
            mesa: mesa_version.clone(),
            llama_cpp: llama_cpp.into(),
            llvm: tools.llvm.clone(),
            meson: tools.meson,
            glibc: tools.glibc,
            built_by_us: mesa.built && lock.llama_cpp[llama_cpp].built,
        },
        patches: fixes,
        compilers: compilers.clone(),
        env: build_env(host, &quirks, compiler),
        defaults: build_defaults(host, &quirks),
        run_limit: host.run_limit.unwrap_or_else(|| quirks.iter().find_map(|quirk| quirk.run_limit)),
    };
    Ok(Plan {
        run,
        description: host.description.clone(),
        userland: Userland { name: userland.name.clone(), glibc: userland.glibc.clone() },
        decisions,
        cmake_flags: build_cmake_flags(host.cpu),
        build: Build {
            common_march: baseline_cpu.march.clone(),
            common_cmake_flags: build_cmake_flags(baseline_cpu),
            shader_class: select_shader_class(host).clone(),
            omitted_shaders: SHADER_CLASSES[select_shader_class(host)].omit.clone(),
            driver_fixes: list_diffs(&|patch| patch.source == PatchTarget::Mesa && patch.fixes.is_some()),
            driver_patches: list_diffs(&|patch| patch.source == PatchTarget::Mesa && patch.fixes.is_none()),
            llama_patches: list_diffs(&|patch| patch.source == PatchTarget::LlamaCpp),
            simulator_patches: list_diffs(&|patch| patch.source == PatchTarget::Simulator),
            simulator: gpu_env::build_simulator_env(&host.gpus, &mesa.kernel),
            emulator: gpu_env::build_emulator_env(&host.gpus),
            // The first of each chip: shaders do not depend on the size of its memory.
            warmed_gpus: (host.gpus.chunks(1).rev())
                .map(|gpu| (gpu[0].chip.name.clone(), gpu_env::build_simulator_env(gpu, &mesa.kernel)))
                .collect(),
            warm,
        },
        models: host.models.clone(),
        warnings,
    })
}
