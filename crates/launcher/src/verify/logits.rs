//! Compares what the GPU and the CPU computed.

use oldiron_protocol::report::{Case, LogitsReport, Rows};

use crate::run::settings::ModelConfig;

/// The CPU quantizes activations to 8 bits, so a correct GPU does not match it exactly. Each tolerance is about twice
/// the largest error of a correct GPU; docs/checks.md has the figures.
pub const MODEL_TOLERANCE: f64 = 0.1;
const KERNEL_TOLERANCE: f64 = 0.05;
/// A KV cache of 4 or 5 bits turns a small difference into a whole quantization step.
const COARSE_CACHE_TOLERANCE: f64 = 0.5;

/// The cases that run the whole test model. Each of the others runs one kernel.
pub const WHOLE_MODEL_CASES: [&str; 2] = ["one token", "batch"];

/// Whether the device wrote nothing: untouched memory reads as one value throughout.
pub fn is_blank(report: &LogitsReport) -> bool {
    let whole_model_cases = report.cases.iter().filter(|case| WHOLE_MODEL_CASES.contains(&case.name.as_str()));
    whole_model_cases.flat_map(|case| &case.rows).all(|row| row.windows(2).all(|pair| pair[0] == pair[1]))
}

/// The relative error of the case in `report` that has the name of `reference`. Infinite if there is none.
pub fn compute_case_error(report: &LogitsReport, reference: &Case) -> f64 {
    let case = report.cases.iter().find(|case| case.name == reference.name);
    case.map_or(f64::INFINITY, |case| compute_relative_error(&case.rows, &reference.rows))
}

pub fn get_tolerance(case: &Case, model_config: &ModelConfig) -> f64 {
    let params = model_config.to_context_params();
    let is_coarse =
        [params.cache_type_k, params.cache_type_v].iter().any(|kind| kind.contains("q4") || kind.contains("q5"));
    match WHOLE_MODEL_CASES.contains(&case.name.as_str()) {
        true if is_coarse => COARSE_CACHE_TOLERANCE,
        true => MODEL_TOLERANCE,
        false => KERNEL_TOLERANCE,
    }
}

pub fn format_error(error: f64, tolerance: f64) -> String {
    format!("differ from the CPU's by {:.1}% (limit {:.0}%)", error * 100.0, tolerance * 100.0)
}

/// The maximum over the rows of the L2 distance from `reference`, relative to the reference row's L2 norm.
pub fn compute_relative_error(actual: &Rows, reference: &Rows) -> f64 {
    if actual.len() != reference.len() || actual.is_empty() {
        return f64::INFINITY;
    }
    let row_error = |(actual, reference): (&Vec<Option<f64>>, &Vec<Option<f64>>)| {
        let (mut distance, mut size) = (0.0, 0.0);
        for (actual, reference) in actual.iter().zip(reference) {
            distance += (actual.as_ref()? - reference.as_ref()?).powi(2);
            size += reference.as_ref()?.powi(2);
        }
        (actual.len() == reference.len() && size > 0.0).then(|| f64::sqrt(distance / size))
    };
    actual.iter().zip(reference).map(|pair| row_error(pair).unwrap_or(f64::INFINITY)).fold(0.0, f64::max)
}

#[test]
fn the_error_is_the_maximum_over_the_rows() {
    let good: Rows = vec![vec![Some(3.0), Some(4.0)]; 64];
    let error_with_row = |row: Vec<Option<f64>>| compute_relative_error(&[&good[1..], &[row]].concat(), &good);
    assert_eq!(compute_relative_error(&good, &good), 0.0);
    assert_eq!(error_with_row(vec![Some(0.0), Some(0.0)]), 1.0);
    assert_eq!(error_with_row(vec![Some(3.0), None]), f64::INFINITY);
    assert_eq!(error_with_row(vec![Some(3.0)]), f64::INFINITY);
    assert_eq!(compute_relative_error(&vec![], &vec![]), f64::INFINITY);
}
