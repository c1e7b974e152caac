//! The one list of the settings that affect which kernels run and what they compute.
//!
//! The self-test's cache key, the dispatch record, llama-bench's flags, a worker's self-test, the service's
//! environment and the report all derive from it.

use anyhow::Result;
use oldiron_hardware::variables::{Env, MAX_WORKGROUP_SIZE, MAX_WORKGROUP_SIZE_VALUES};

use crate::run::kernels;
use crate::run::user_options::{BATCH, CACHE_TYPE_K, CACHE_TYPE_V, FLASH_ATTENTION, MODEL, UBATCH};
use crate::state::variables::{BOOLEAN, Syntax};

/// An option of llama.cpp.
#[derive(Clone, Copy)]
pub struct LlamaOption {
    pub variable: &'static str,
    pub short_flag: &'static str,
    /// As llama-bench spells it.
    pub long_flag: &'static str,
}

impl LlamaOption {
    pub const fn new(variable: &'static str, short_flag: &'static str, long_flag: &'static str) -> Self {
        Self { variable, short_flag, long_flag }
    }
}

enum Setting {
    /// An option that the probes receive in `ContextParams`, and llama.cpp's default for it.
    ContextOption(LlamaOption, &'static str),
    /// An option that the probes receive in another form.
    IndirectOption(LlamaOption),
    /// A variable whose reader only tests for presence, so the launcher passes `1` or nothing.
    Boolean(&'static str),
    /// A variable that the launcher validates and passes on in canonical form.
    Enumeration(&'static str, Syntax<&'static str>),
    /// Every variable whose name starts with this.
    Prefix(&'static str),
}

const WORKGROUP_SIZE: Syntax<&str> = Syntax {
    expected: "256, 512 or 1024",
    parser: |text| {
        let canonical = text.parse::<u32>().ok()?.to_string();
        MAX_WORKGROUP_SIZE_VALUES.into_iter().find(|size| *size == canonical)
    },
};

static SETTINGS: &[Setting] = &[
    Setting::IndirectOption(LlamaOption::new(MODEL, "-m", "--model")),
    Setting::ContextOption(LlamaOption::new(FLASH_ATTENTION, "-fa", "--flash-attn"), "auto"),
    // It caps the next one.
    Setting::IndirectOption(LlamaOption::new(BATCH, "-b", "--batch-size")),
    Setting::ContextOption(LlamaOption::new(UBATCH, "-ub", "--ubatch-size"), "512"),
    Setting::ContextOption(LlamaOption::new(CACHE_TYPE_K, "-ctk", "--cache-type-k"), "f16"),
    Setting::ContextOption(LlamaOption::new(CACHE_TYPE_V, "-ctv", "--cache-type-v"), "f16"),
    Setting::Boolean("GGML_VK_ALLOW_SCRATCH"),
    Setting::Boolean("GGML_VK_DISABLE_REPLAY"),
    Setting::Boolean("GGML_VK_REPLAY_STATS"),
    Setting::Boolean("RADV_CACHED_SPILL"),
    Setting::Boolean("RADV_LLVM_SCRATCH"),
    Setting::Enumeration(MAX_WORKGROUP_SIZE, WORKGROUP_SIZE),
    Setting::Prefix(kernels::VARIABLE),
    Setting::Prefix("RADV_"),
    Setting::Prefix("radv_"),
    Setting::Prefix("ACO_"),
    Setting::Prefix("NIR_"),
    Setting::Prefix("AMD"),
    Setting::Prefix("MESA_"),
    Setting::Prefix("LP_"),
    Setting::Prefix("GALLIUM_"),
    Setting::Prefix("DRIRC_"),
    Setting::Prefix("GGML_"),
    Setting::Prefix("LLAMA_ATTN_"),
    Setting::Prefix("LLAMA_GRAPH_"),
    Setting::Prefix("LLAMA_KV_"),
];

pub fn list_options() -> impl Iterator<Item = LlamaOption> {
    SETTINGS.iter().filter_map(|setting| match setting {
        Setting::ContextOption(option, _) | Setting::IndirectOption(option) => Some(*option),
        _ => None,
    })
}

/// Returns each option of `ContextParams` with its default.
pub fn list_context_options() -> impl Iterator<Item = (LlamaOption, &'static str)> {
    SETTINGS.iter().filter_map(|setting| match setting {
        Setting::ContextOption(option, default) => Some((*option, *default)),
        _ => None,
    })
}

/// Whether `ValidatedVariables` decides the value that the engine inherits.
pub fn is_validated_variable(variable: &str) -> bool {
    SETTINGS.iter().any(|it| matches!(it, Setting::Boolean(name) | Setting::Enumeration(name, _) if *name == variable))
}

/// Whether `variable` configures the driver or the kernels. llama.cpp's options do not count.
pub fn is_gpu_variable(variable: &str) -> bool {
    let has_prefix = SETTINGS.iter().any(|it| matches!(it, Setting::Prefix(prefix) if variable.starts_with(prefix)));
    (has_prefix || is_validated_variable(variable)) && variable != "MESA_SHADER_CACHE_DIR"
}

#[derive(Default)]
pub struct ValidatedVariables {
    /// The enumerations, and `1` for each boolean that is true.
    pub values: Env,
    /// The booleans that the user or the host file has set to false.
    pub disabled: Vec<&'static str>,
}

impl ValidatedVariables {
    /// A value from `get_explicit` overrides the one in `defaults`, unless it is blank.
    pub fn resolve(get_explicit: impl Fn(&str) -> Option<String>, defaults: &Env) -> Result<Self> {
        let get_default = |name: &str| defaults.get(name).map_or("", String::as_str);
        let mut resolved = Self::default();
        for setting in SETTINGS {
            match setting {
                Setting::Boolean(name) => {
                    let explicit = BOOLEAN.parse(name, &get_explicit(name).unwrap_or_default())?;
                    if explicit.or(BOOLEAN.parse(name, get_default(name))?) == Some(true) {
                        resolved.values.insert((*name).into(), "1".into());
                    } else if explicit.is_some() {
                        resolved.disabled.push(name);
                    }
                }
                Setting::Enumeration(name, syntax) => {
                    let explicit = syntax.parse(name, &get_explicit(name).unwrap_or_default())?;
                    let value = explicit.or(syntax.parse(name, get_default(name))?);
                    resolved.values.extend(value.map(|value| ((*name).into(), value.into())));
                }
                Setting::ContextOption(..) | Setting::IndirectOption(_) | Setting::Prefix(_) => {}
            }
        }
        Ok(resolved)
    }
}
