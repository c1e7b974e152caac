//! Limits the GPU work per boot. The engine counts the work.

use oldiron_hardware::failure::{Cause, Failure};

use crate::state::bundle::Bundle;

/// A warning is printed once fewer runs than this remain.
const WARNING_MARGIN_RUNS: u64 = 3;

pub fn warn_if_near(bundle: &Bundle) {
    let run_count = bundle.boot.get_run_count();
    if let Some(limit) =
        bundle.variables.run_limit.filter(|limit| run_count > 0 && run_count + WARNING_MARGIN_RUNS > *limit)
    {
        eprintln!(
            "oldiron: the GPU has done the work of {run_count} long runs since boot, and this host's limit is {limit}: \
            reboot soon, or it may wedge"
        );
    }
}

pub fn check_reached(bundle: &Bundle) -> Option<Failure> {
    let run_count = bundle.boot.get_run_count();
    let limit = bundle.variables.run_limit.filter(|limit| run_count >= *limit)?;
    let detail =
        format!("the GPU has done the work of {run_count} long runs since boot, and this host's limit is {limit}");
    Some(Failure::new(Cause::RunLimit, detail))
}
