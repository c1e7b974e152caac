//! Downloads, stores and the checks that run on a target.

use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::support::*;

const CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

fn create_oldiron_command(directory: &Target, words: &str) -> Command {
    directory.program(get_fixture("oldiron/bin/oldiron"), words)
}

fn is_root() -> bool {
    Command::new("id").arg("-u").assert_success().stdout == "0\n"
}

/// Nix's status for a failed build is 100, but 1 through a daemon, which root does not use.
#[track_caller]
fn assert_build_fails(nix: &mut Command) -> Outcome {
    let outcome = nix.capture_outcome();
    assert!(outcome.code == Some(100) || (!is_root() && outcome.code == Some(1)), "{outcome:#?}");
    outcome
}

fn copy_flake() -> Target {
    let directory = Target::empty();
    fs::create_dir(directory.path("flake")).unwrap();
    let sources = "flake.nix sources.lock Cargo.lock nix checks crates patches templates hosts";
    sources.split(' ').for_each(|name| copy_tree(&get_project_root().join(name), &directory.path("flake").join(name)));
    directory
}

/// `nix build` of the smallest package that needs the whole toolchain, in a store of its own.
fn build_meson(nix: &str, directory: &Target) -> Command {
    let mut command = directory.program(nix, "build --no-link --option substituters");
    command
        .arg("")
        .arg("--store")
        .arg(directory.path("store"))
        .arg(format!("path:{}#meson", directory.path("flake").display()));
    command
}

/// Lets `TempDir` delete a Nix store.
fn make_writable(directory: &Target) {
    directory.program("chmod", "-R u+w .").assert_success();
}

#[test]
fn a_current_nix_downloads_by_itself_and_checks_hashes() {
    let directory = copy_flake();
    create_oldiron_command(&directory, "fetch --save saved").assert_success();
    let port = find_free_port();
    let mut lock: Value = serde_json::from_str(&directory.read("flake/sources.lock")).unwrap();
    let saved: Vec<_> = fs::read_dir(directory.path("saved")).unwrap().map(|entry| entry.unwrap().path()).collect();
    fs::create_dir(directory.path("www")).unwrap();
    for set in ["bootstrap", "toolchain"] {
        for package in lock["conda"][set]["packages"].as_array_mut().unwrap() {
            let file = package["url"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
            let name = if set == "bootstrap" { file.trim_end_matches(".tar.bz2") } else { &file };
            let source = saved.iter().find(|path| path.to_string_lossy().ends_with(&format!("-{name}"))).unwrap();
            match set {
                "bootstrap" => drop(
                    directory
                        .program("sh", "-c")
                        .args(["cd \"$0\" && tar -cf \"$1\" *"])
                        .arg(source)
                        .arg(directory.path("www").join(&file))
                        .assert_success(),
                ),
                _ => copy_tree(source, &directory.path("www").join(&file)),
            }
            package["url"] = format!("http://127.0.0.1:{port}/{file}").into();
        }
    }
    directory.write("flake/sources.lock", &lock.to_string());
    let _server = spawn_background(
        &mut directory
            .program(get_fixture("toolchain/bin/python3"), &format!("-m http.server -b 127.0.0.1 -d www {port}")),
    );
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());

    let unpacked = env::var("OLDIRON_CURRENT_NIX").ok();
    let build = || {
        let mut command = build_meson(unpacked.as_deref().unwrap_or("nix"), &directory);
        // A Nix that is only unpacked lacks the shell that its package would install.
        command.args(unpacked.iter().flat_map(|_| ["--option", "sandbox-paths", "/bin/sh=/bin/busybox"]));
        command
    };
    directory
        .program("sh", "-c")
        .arg("cp www/meson-* good && for file in www/meson-*; do echo >> $file; done")
        .assert_success();
    build().assert_exit_code(1).assert_output_contains("hash mismatch");
    directory.program("sh", "-c").arg("cp good www/meson-*").assert_success();
    build().assert_success();
    make_writable(&directory);
}

#[test]
fn an_old_nix_suggests_oldiron_fetch() {
    let directory = copy_flake();
    // Makes the installed Nix report an old version.
    let download = "flake/nix/base/download.nix";
    directory.write(download, &directory.read(download).replace("builtins.nixVersion", "\"2.8.0\""));
    build_meson("nix", &directory).assert_exit_code(1).assert_output_contains("run `oldiron fetch`");
}

#[test]
fn fetch_refuses_a_wrong_file_and_the_last_good_dist_stays() {
    let directory = copy_flake();
    let lock = directory.read("flake/sources.lock");
    let tree = serde_json::from_str::<Value>(&lock).unwrap()["conda"]["bootstrap"]["packages"][0].clone();
    directory.write("flake/sources.lock", &lock.replace(tree["tree"].as_str().unwrap(), &"1".repeat(64)));
    let name = ["name", "version", "build"].map(|key| tree[key].as_str().unwrap()).join("-");
    directory.write(&format!("files/{name}/lib"), "wrong");
    directory.write("dist/liverpool/manifest.json", "last good");
    let mut build = create_oldiron_command(&directory, "--project flake build liverpool --from files");
    build
        .assert_exit_code(1)
        .assert_output_contains("the step fetch failed; its log is")
        .assert_output_contains("hash mismatch");
    assert_eq!(directory.read("dist/liverpool/manifest.json"), "last good");
}

#[test]
fn builds_offline_in_an_empty_directory_and_keeps_the_users_files() {
    let directory = Target::empty();
    // Root builds with no daemon, and Nix's sandbox does not nest in a user namespace.
    let build = |description: &str, more: &str| {
        directory.write(
            "mine.yaml",
            &format!(
                "description: {description}\ngpu: {{chip: lavapipe, vram: 1 GB}}\ncpu: jaguar\nuserland: noble\n{more}"
            ),
        );
        wrap_command(
            &["unshare", if is_root() { "-n" } else { "-rn" }],
            &create_oldiron_command(&directory, "build mine.yaml"),
        )
    };
    build("first", "").assert_success().assert_output_contains("dist/mine.tar.xz");
    directory.write("dist/mine/model.gguf", "mine");
    build("\"${x} ''\"", "env:\n  A: $(touch /injected) ${x} '' \"").assert_success();
    directory.program("tar", "-xf dist/mine.tar.xz").assert_success();
    directory.program(directory.path("mine/bin/ironctl"), "check").assert_success();
    assert_eq!(directory.read("dist/mine/model.gguf"), "mine");

    let manifest = directory.read("dist/mine/manifest.json");
    assert!(manifest.contains("${x} ''"));
    let failing = build(&format!("never built {}", std::process::id()), "")
        .args(["--option", "sandbox", "false"])
        .assert_exit_code(1);
    if is_root() || !failing.stderr.contains("daemon does not take `sandbox` from you") {
        failing
            .assert_output_contains("the step bundle-mine failed; its log is")
            .assert_output_contains("builds only in Nix's sandbox");
    }
    assert_eq!(directory.read("dist/mine/manifest.json"), manifest);
}

#[test]
fn a_second_store_takes_the_bundle_from_a_binary_cache() {
    let directory = Target::empty();
    let mut built =
        directory.program("nix-build", "--no-out-link -A packages.bundle-software -A packages.tarball-software");
    let outputs = built.arg(get_project_root().join("nix/outputs.nix")).assert_success().stdout;
    let cache = format!("file://{}", directory.path("cache").display());
    directory.program("nix", &format!("copy --to {cache}?compression=none {outputs}")).assert_success();

    // With max-jobs at 0, Nix fails if it has to build anything.
    let words = format!(
        "build software --from /nix/store --substituters {cache} --option require-sigs false --option max-jobs 0"
    );
    create_oldiron_command(&directory, &words).env("NIX_REMOTE", directory.path("store")).assert_success();
    for output in outputs.lines() {
        assert!(directory.path("store").join(&output[1..]).exists());
    }
    make_writable(&directory);
}

#[test]
fn a_cache_that_the_daemon_would_ignore_is_an_error() {
    let directory = Target::empty();
    let mut daemon = directory.program("nix", "daemon --option trusted-users nobody --option allowed-users * --store");
    let _daemon =
        spawn_background(daemon.arg(directory.path("store")).env("NIX_DAEMON_SOCKET_PATH", directory.path("socket")));
    wait_until(|| UnixStream::connect(directory.path("socket")).is_ok());
    let mut build = create_oldiron_command(
        &directory,
        "build software --from /nix/store --option max-jobs 0 --substituters file:///cache",
    );
    build.env("NIX_REMOTE", format!("unix://{}", directory.path("socket").display()));
    build
        .assert_exit_code(1)
        .assert_output_contains("does not take `substituters` from you")
        .assert_output_contains("trusted-users");
    make_writable(&directory);
}

#[test]
fn the_checks_for_a_target() {
    let check = |host: &str, name: &str| {
        let mut nix = Command::new("nix-build");
        nix.arg(get_project_root().join("nix/outputs.nix"))
            .args(["--no-out-link", "-A", &format!("checks.{host}-{name}")])
            .env("OLDIRON_TARGET", host);
        nix
    };
    get_fixture("software");
    let first = check("software", "device-enumeration").assert_success().assert_output_contains("llvmpipe");
    check("software", "output-nonempty").assert_success().assert_output_contains("passed on software Vulkan");
    assert_ne!(check("software", "device-enumeration").assert_success().stdout, first.stdout, "a pass is never reused");

    // A simulated pass may be in the store already, and then only its log tells what it found.
    let simulated = check("liverpool", "device-enumeration").env("OLDIRON_SIMULATE", "1").assert_success();
    Command::new("nix-store")
        .args(["--read-log", simulated.stdout.trim()])
        .assert_success()
        .assert_output_contains("RADV KAVERI");
    assert_build_fails(check("liverpool", "output-nonempty").env("OLDIRON_SIMULATE", "1"))
        .assert_output_contains("(empty-output)");
    let settings = Command::new("nix").arg("show-config").assert_success().stdout;
    if !settings.contains("/dev/dri") {
        assert_build_fails(&mut check("liverpool", "device-enumeration"))
            .assert_output_contains("extra-sandbox-paths = /dev/dri");
    }
}

#[test]
fn a_build_keeps_its_parts_from_the_garbage_collector() {
    let directory = Target::empty();
    create_oldiron_command(&directory, "build liverpool-aco").assert_success();
    let roots = directory.program("find", "cache/oldiron/roots -type l -printf %l\\n").assert_success();
    for part in ["-toolchain", "-mesa-25.2.6-aco", "-mesa-25.2.6.tar.xz", "-ggml-vulkan-btver2", "-ironctl-crates"] {
        assert!(roots.stdout.lines().any(|path| path.ends_with(part)), "{part}: {roots:#?}");
    }
    let kept = roots.stdout.lines().find(|path| path.ends_with("-ggml-vulkan-btver2")).unwrap();
    directory
        .program("nix-store", &format!("--query --roots {kept}"))
        .assert_success()
        .assert_output_contains("liverpool-aco.parts");
}

#[test]
fn a_yanked_crate_is_still_fetched() {
    let directory = copy_flake();
    let lock = directory.read("flake/Cargo.lock");
    let source = lock.lines().find(|line| line.starts_with("source = ")).unwrap();
    let checksum = "33ea5043e58958ee56f3e15a90aee535795cd7dfd319846288d93c5b57d85cbe";
    let yanked = format!("[[package]]\nname = 'once_cell'\nversion = '1.20.0'\n{source}\nchecksum = '{checksum}'");
    directory.write("flake/Cargo.lock", &format!("{lock}\n{yanked}\n"));
    let mut build =
        directory.program("nix-build", "flake/nix/entry.nix --no-out-link -A crateFiles.\"once_cell-1.20.0\"");
    let certificates = env::var("SSL_CERT_FILE").unwrap_or(CERTIFICATES.into());
    build.args(["--option", "extra-sandbox-paths", &format!("{CERTIFICATES}={certificates}?")]).assert_success();
}

/// The derivation of each part of llama.cpp, with one more patch that changes `file`. Nothing is built.
fn evaluate_parts_with_patch(file: Option<&str>) -> Outcome {
    let directory = copy_flake();
    if let Some(file) = file {
        directory.write("mine/patch.yaml", "why: A test.\nsource: llama-cpp");
        directory.write("mine/patch.diff", &format!("--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-old\n+new\n"));
    }
    let mut plan = create_oldiron_command(&directory, "--project flake plan liverpool --json");
    directory.write("plan.json", &plan.args(file.map(|_| "--patch=mine")).assert_success().stdout);
    let parts = "let plan = builtins.fromJSON (builtins.readFile ./plan.json);
            host = (import ./flake/nix { }).makeHost { inherit plan; externalPatches.mine = ./mine; };
        in builtins.mapAttrs (_: part: part.drvPath) host.llama.parts";
    directory.program("nix-instantiate", "--eval --strict --json --expr").arg(parts).capture_outcome()
}

#[test]
fn a_patch_rebuilds_the_parts_that_see_its_files_and_no_other() {
    let before = evaluate_parts_with_patch(None).json();
    let changed_by = |file: &str| {
        let after = evaluate_parts_with_patch(Some(file)).json();
        Vec::from_iter(before.as_object().unwrap().keys().filter(|part| after[part] != before[part]).cloned())
    };
    assert_eq!(changed_by("ggml/src/ggml-vulkan/vulkan-shaders/add.comp"), ["shaders"]);
    assert_eq!(changed_by("ggml/src/ggml-vulkan/ggml-vulkan.cpp"), ["backend"]);
    assert_eq!(changed_by("tools/server/server.cpp"), ["server"]);
    assert_eq!(
        changed_by("ggml/include/ggml.h"),
        ["backend", "common", "core", "mains", "mtmd", "rpc", "server", "tools"]
    );
    evaluate_parts_with_patch(Some("examples/simple/simple.cpp"))
        .assert_output_contains("changes examples/simple/simple.cpp, which no part");
}
