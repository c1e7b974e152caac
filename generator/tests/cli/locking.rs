use std::process::Command;

use serde_json::{Value, json};

use crate::support::{PS4_HOST_FILE, TestDirectory, run};

fn create_tarball(checkout: &TestDirectory, name: &str, files: &[(&str, &str)]) -> String {
    for (file, contents) in files {
        checkout.write(&format!("top/{file}"), contents);
    }
    run(Command::new("tar").args(["-caf", name, "top"]).current_dir(checkout.0.path())).unwrap();
    format!("file://{}", checkout.path(name).display())
}

#[test]
fn locking_nothing_new_changes_nothing() {
    let checkout = TestDirectory::checkout();
    let before = checkout.read("sources.lock");
    checkout.run_oldiron(&["lock", "--mesa", "25.2.8"]).unwrap();
    assert_eq!(checkout.read("sources.lock"), before);
    assert!(
        checkout
            .run_oldiron(&["lock", "--mesa", "25.2.9", "--url", "file:///absent"])
            .unwrap_err()
            .contains("cannot lock Mesa")
    );
    assert_eq!(checkout.read("sources.lock"), before);
}

#[test]
fn a_locked_mesa_can_be_selected() {
    let checkout = TestDirectory::checkout();
    let url =
        create_tarball(&checkout, "mesa-25.2.9.tar.xz", &[("src/amd/common/ac_gpu_info.c", "3.54.0 (kernel 6.6+)")]);
    assert!(checkout.plan(format!("{PS4_HOST_FILE}mesa: 25.2.9")).is_err());
    checkout.run_oldiron(&["lock", "--mesa", "25.2.9", "--url", &url]).unwrap();
    assert_eq!(checkout.plan(format!("{PS4_HOST_FILE}mesa: 25.2.9")).unwrap()["kernel"]["minimum"], "6.6");
    let lock: Value = serde_json::from_str(&checkout.read("sources.lock")).unwrap();
    let hash = run(Command::new("sha256sum").arg(checkout.path("mesa-25.2.9.tar.xz"))).unwrap();
    assert_eq!(lock["mesa"]["25.2.9"]["sha256"], hash[..64]);
}

/// A minimal llama.cpp tree that can be locked, as a tarball.
fn create_llama_cpp_tarball(checkout: &TestDirectory) -> String {
    // Its one dependency is a link, so npm needs no registry.
    let package = json!({ "name": "ui", "dependencies": { "a": "file:a" } });
    let packages = json!({ "": package, "a": {}, "node_modules/a": { "resolved": "a", "link": true } });
    let package_lock = json!({ "name": "ui", "lockfileVersion": 3, "packages": packages });
    let files = [
        ("ui/apps/chat/package.json", &*package.to_string()),
        ("ui/apps/chat/package-lock.json", &*package_lock.to_string()),
    ];
    create_tarball(checkout, "llama.tar.gz", &files)
}

#[test]
fn a_locked_llama_cpp_can_be_selected() {
    let checkout = TestDirectory::checkout();
    checkout
        .run_oldiron(&["lock", "--llama-cpp", &"ab".repeat(20), "--url", &create_llama_cpp_tarball(&checkout)])
        .unwrap();
    let plan = checkout.plan(format!("{PS4_HOST_FILE}llama-cpp: abababab")).unwrap();
    assert_eq!((&plan["versions"]["llama_cpp"], &plan["build"]["llama_patches"]), (&json!("ababababa"), &json!([])));
    assert!(checkout.get_warnings().contains("the patch ggml-vulkan-replay is left out"));
}

#[test]
fn a_tag_is_locked_with_its_commit() {
    let checkout = TestDirectory::checkout();
    let url = create_llama_cpp_tarball(&checkout);
    let lock = |tag: &str| checkout.run_oldiron(&["lock", "--llama-cpp", tag, "--url", &url]);
    assert!(lock("latest").unwrap_err().contains("neither a tag"));
    assert!(lock("v1.0.1").unwrap_err().contains("names no commit"));

    let git = |arguments: &str| {
        run(Command::new("git").args(arguments.split(' ')).current_dir(checkout.path("top"))).unwrap()
    };
    git("init");
    git("add .");
    git("-c user.name=test -c user.email=test@example.org commit -m release");
    git("archive --prefix=top/ -o ../llama.tar.gz HEAD");
    lock("v1.0.1").unwrap();
    for pin in ["1.0.1", &git("rev-parse HEAD")] {
        let plan = checkout.plan(format!("{PS4_HOST_FILE}llama-cpp: \"{}\"", pin.trim())).unwrap();
        assert_eq!(plan["versions"]["llama_cpp"], "1.0.1");
        assert!(plan["build"]["llama_patches"].to_string().contains("ggml-vulkan-replay/1.0.diff"));
    }
}
