//! The flake, used from another.

use std::fs;
use std::process::Command;

use crate::support::*;

/// A directory with the template in it, and a registry of its own that names a copy of this checkout.
fn create_from_template() -> Target {
    let directory = Target::empty();
    for name in ["oldiron", "mine"] {
        fs::create_dir(directory.path(name)).unwrap();
    }
    let copy = "git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t \"$0\"";
    Command::new("sh")
        .args(["-ec", copy])
        .arg(directory.path("oldiron"))
        .current_dir(get_project_root())
        .assert_success();
    nix(&directory, "registry add oldiron")
        .arg(format!("path:{}", directory.path("oldiron").display()))
        .assert_success();
    nix(&directory, "flake init -t oldiron").assert_success();
    directory
}

fn nix(directory: &Target, words: &str) -> Command {
    directory.write("no-registry.json", r#"{ "version": 2, "flakes": [] }"#);
    let mut nix = directory.program("nix", "--option flake-registry");
    nix.arg(directory.path("no-registry.json")).args(words.split(' ')).current_dir(directory.path("mine"));
    nix
}

#[test]
fn the_template_builds_a_bundle_with_its_own_host_and_patch() {
    let directory = create_from_template();
    // Software Vulkan has no shaders to compile again for a patched llama.cpp.
    directory.write("mine/mine.yaml", "gpu: {chip: lavapipe, vram: 1 GB}\ncpu: jaguar\nuserland: arch\n");
    nix(&directory, "build").assert_success();
    directory
        .program(directory.path("mine/result/bin/llama-cli"), "--version")
        .assert_success()
        .assert_output_contains("Built with my patch.");
    nix(&directory, "eval .#default.meta.mainProgram").assert_success().assert_output_contains("ironctl");

    let mut build = directory.program(get_fixture("oldiron/bin/oldiron"), "build mine/mine.yaml --patch mine/my-patch");
    build.assert_success();
    assert_eq!(directory.read("dist/mine/manifest.json"), directory.read("mine/result/manifest.json"));

    directory.write("mine/mine.yaml", "gpu: {chip: liverpol, vram: 1 GB}\ncpu: jaguar\nuserland: arch\n");
    nix(&directory, "build --print-build-logs")
        .assert_failure()
        .assert_output_contains("mine.yaml:1")
        .assert_output_contains("liverpool");
}

#[test]
fn the_scope_is_overridden_files_are_formatted_and_the_shell_compiles() {
    let directory = create_from_template();
    let flake = directory.read("mine/flake.nix");
    let overlay = "(oldiron.lib.overrideScope (final: previous: { ironctl = final.run \"my-launcher\" { } \"\"; }))";
    directory.write("mine/flake.nix", &flake.replace("oldiron.lib", overlay));
    nix(&directory, "eval .#default.ironctl.name").assert_success().assert_output_contains("my-launcher");

    directory.write("mine/flake.nix", &flake.replace(" = ", "  =  "));
    nix(&directory, "fmt").assert_success();
    assert_eq!(directory.read("mine/flake.nix"), flake);

    let script = "cargo new --vcs none hello && cd hello && cargo run && meson --version && shellcheck --version";
    nix(&directory, "develop oldiron --command bash -ec")
        .arg(script)
        .assert_success()
        .assert_output_contains("Hello, world!");
}
