//! What only llama.cpp's own server shows. The rest is in the quick suite.

use crate::support::*;

#[test]
fn applies_the_chat_template_and_skips_rejected_prompts() {
    let target = Target::from_fixture("software");
    let long = "word ".repeat(600);
    target.write("p.csv", &format!("id;system;prompt\na;Be brief.;{long}\nb;;\"What is the capital\nof France?\"\n"));
    let batch = |flags: &str| target.command(&format!("ironctl batch p.csv -m SMOL -n 12 -- --device none {flags}"));
    batch("-c 256 --temp 0")
        .assert_exit_code(1)
        .assert_output_contains("p.csv, line 2")
        .assert_output_contains("1 of 2");
    assert!(target.read("p.results.jsonl").contains("Paris"));
    batch("-c 1024 --temp 1").assert_exit_code(1).assert_output_contains("was 0, and is now 1");
    batch("-c 1024 --temp 0").assert_success().assert_output_contains("2 of 2");
}
