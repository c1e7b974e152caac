//! Selects between the bundle's custom GPU kernels and llama.cpp's.

use oldiron_formats::plan::RunPlan;
use oldiron_hardware::arch::find_arch;
use oldiron_protocol::Kernels;

use crate::state::variables::Syntax;

pub const VARIABLE: &str = "OLDIRON_KERNELS";

pub const SYNTAX: Syntax<Kernels> = Syntax {
    expected: "`own`, `upstream` or `always`",
    parser: |text| [Kernels::Own, Kernels::Upstream, Kernels::Always].into_iter().find(|it| it.to_string() == text),
};

pub fn has_custom_kernels(plan: &RunPlan) -> bool {
    let mut architectures = plan.gpus().filter_map(|gpu| find_arch(&gpu.gfx_level.as_ref()?.0));
    architectures.any(|arch| arch.supports_custom_kernels)
}
