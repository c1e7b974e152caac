//! The conditions under which a patch or a quirk applies.

use serde::Deserialize;

use crate::compiler::Compiler;
use crate::gpu::Gpu;
use crate::version::Version;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VersionRange {
    from: Option<Version>,
    before: Option<Version>,
}

impl VersionRange {
    fn check(&self, label: &str, version: &Version) -> Result<(), String> {
        match (&self.from, &self.before) {
            (Some(from), _) if version < from => Err(format!("{label}{version} is older than {from}")),
            (_, Some(before)) if version >= before => Err(format!("{label}{version} is not older than {before}")),
            _ => Ok(()),
        }
    }
}

/// A conjunction of the fields that are set.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Condition {
    pub chips: Vec<String>,
    gfx: VersionRange,
    /// Whether the GPU shares the machine's memory.
    apu: Option<bool>,
    pub compiler: Option<Compiler>,
    mesa: VersionRange,
    llvm: VersionRange,
    llama_cpp: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct BuildContext<'a> {
    /// A condition is true if it is true for any of them.
    pub gpus: &'a [&'a Gpu],
    /// All compilers in the bundle, not only the default one.
    pub compilers: &'a [Compiler],
    pub mesa: &'a Version,
    pub llvm: &'a Version,
    pub llama_cpp: &'a str,
}

impl Condition {
    /// The error describes the first field that does not match.
    pub fn evaluate(&self, context: BuildContext<'_>) -> Result<(), String> {
        context.gpus.iter().map(|gpu| self.evaluate_for_gpu(gpu, context)).reduce(Result::or).unwrap_or(Ok(()))
    }

    fn evaluate_for_gpu(&self, gpu: &Gpu, context: BuildContext<'_>) -> Result<(), String> {
        let check_listed = |list: &[String], name: &str| {
            if list.is_empty() || list.iter().any(|item| item == name) {
                return Ok(());
            }
            Err(format!("it is only for {}", list.join(", ")))
        };
        check_listed(&self.chips, &gpu.name)?;
        match &gpu.gfx {
            Some(gfx) => self.gfx.check("", gfx)?,
            None if self.gfx.from.is_some() || self.gfx.before.is_some() || self.apu.is_some() => {
                return Err("the host has no Radeon".into());
            }
            None => {}
        }
        if let Some(apu) = self.apu.filter(|apu| *apu != gpu.apu) {
            return Err(format!("it is only for {}", if apu { "APUs" } else { "cards" }));
        }
        if let Some(compiler) = self.compiler.filter(|compiler| !context.compilers.contains(compiler)) {
            return Err(format!("the bundle has no {compiler} compiler"));
        }
        self.mesa.check("Mesa ", context.mesa)?;
        self.llvm.check("LLVM ", context.llvm)?;
        check_listed(&self.llama_cpp, context.llama_cpp)
    }
}
