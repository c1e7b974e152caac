//! Each check of `checks/src`, failing on its fault.

use crate::support::*;

fn check(target: &Target, name: &str) -> Outcome {
    target.program(get_fixture("checker/bin/oldiron-check"), name).arg(target.bundle("")).assert_exit_code(1)
}

#[test]
fn linkage() {
    let target = Target::from_fixture("liverpool-aco");
    std::fs::remove_file(target.bundle("lib/libdrm.so.2")).unwrap();
    target.edit_plan(|plan| plan["versions"]["glibc"] = "2.17".into());
    target.reseal();
    check(&target, "linkage").assert_output_contains("needs libdrm.so.2").assert_output_contains("needs GLIBC_2.27");
}

#[test]
fn store_references() {
    let target = Target::from_fixture("liverpool-aco");
    target.write("my bundle/share/note", "see /nix/store/abc");
    target.reseal();
    check(&target, "store-references").assert_output_contains("share/note: refers to /nix/store/abc");
}

#[test]
fn instructions() {
    let target = Target::from_fixture("liverpool-aco");
    target.write("shift.c", "long shift(long a, int b) { return a << b; }");
    for (name, flags) in [("bad", "-mbmi2"), ("good", "-march=btver2")] {
        let mut cc = target.program(get_fixture("toolchain/bin/cc"), &format!("-O2 -shared {flags} shift.c -o"));
        cc.arg(target.bundle(&format!("lib/{name}.so"))).assert_success();
    }
    target.reseal();
    let outcome = check(&target, "instructions").assert_output_contains("lib/bad.so: bmi2 in shift");
    let is_named = |file: &str| outcome.stdout.contains(file) || outcome.stderr.contains(file);
    assert_eq!(["lib/bad.so", "lib/good.so"].map(is_named), [true, false], "{outcome:#?}");
}
