//! `ironctl doctor`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use crate::commands::output;
use crate::state::bundle::Bundle;
use crate::verify::machine;

pub fn run(bundle: &Bundle, root: &Path, json: bool) -> Result<ExitCode> {
    let problems = machine::list_problems(bundle, root);
    if json {
        output::print_json(&problems)?;
    } else if problems.is_empty() {
        println!(
            "No problem was found in this machine's configuration or kernel log. `ironctl check` tests the GPU itself."
        );
    } else {
        problems.iter().for_each(|problem| println!("problem {problem}"));
    }
    Ok(output::get_exit_code(problems.is_empty()))
}
