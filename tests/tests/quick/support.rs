use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub use oldiron_tests::mock::Action;
pub use oldiron_tests::*;
use serde_json::{Value, json};

const ENGINE: &str = env!("CARGO_BIN_EXE_mock-engine");
pub const SELF_TEST_MESSAGE: &str = "testing the GPU";

/// Builds one of the workspace's programs. For a test, Cargo builds only this package's binaries.
pub fn build_program(program: &str) -> PathBuf {
    Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--bin", program])
        .current_dir(get_project_root())
        .assert_success();
    Path::new(ENGINE).ancestors().nth(2).unwrap().join("debug").join(program)
}

/// A sealed bundle of the software host, for any CPU.
fn make_bundle() -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock");
    let _ = fs::remove_dir_all(&directory);
    let write_file = |name: &str, contents: &str| {
        fs::create_dir_all(directory.join(name).parent().unwrap()).unwrap();
        fs::write(directory.join(name), contents).unwrap();
    };
    write_file("model.gguf", "GGUF of a real model");
    write_file("bundle/share/self-test.gguf", "GGUF");
    for name in ["driver/libvulkan_lvp.so", "driver/libvulkan_radeon.so", "lib/libdrm.so.2", "licenses/LICENSE"] {
        write_file(&format!("bundle/{name}"), "mock");
    }
    let bundle = directory.join("bundle");
    // Stripped, because every check hashes them.
    let install =
        |from: &Path, to: &str| Command::new("install").arg("-Ds").arg(from).arg(bundle.join(to)).assert_success();
    install(ENGINE.as_ref(), "libexec/llama");
    install(&build_program("ironctl"), "bin/ironctl");
    for program in ["llama-bench", "llama-completion", "llama-server"] {
        fs::hard_link(bundle.join("bin/ironctl"), bundle.join("bin").join(program)).unwrap();
    }
    let released = fs::read(get_project_root().join("tests/released/0.1.0/manifest.json")).unwrap();
    let mut plan = serde_json::from_slice::<Value>(&released).unwrap()["plan"].take();
    plan["cpu"]["features"] = json!([]);
    write_file("plan.json", &plan.to_string());
    Command::new(bundle.join("bin/ironctl")).arg("seal").arg(&bundle).arg(directory.join("plan.json")).assert_success();
    directory
}

pub trait MockTarget {
    fn create_mock() -> Target {
        static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(make_bundle);
        Target::with_copy_of(&DIRECTORY.join("bundle"), DIRECTORY.join("model.gguf"))
    }

    /// With the fields of a PS4's plan that the launcher reads.
    fn create_mock_ps4() -> Target {
        let target = Self::create_mock();
        target.edit_plan(|plan| {
            plan["gpu"]["chip"] = "liverpool".into();
            plan["gpu"]["gfx_level"] = "gfx7".into();
            plan["gpu"]["device_name"] = "RADV KAVERI".into();
            plan["gpu"]["apu"] = true.into();
            plan["compilers"] = json!(["llvm", "aco"]);
            plan["env"] = json!({ "RADV_DEBUG": "llvm,nocompute" });
            plan["defaults"]["LLAMA_ARG_FLASH_ATTN"] = "off".into();
            plan["run_limit"] = 12.into();
        });
        target
    }
}

impl MockTarget for Target {}

pub fn miscompute(error: f64, case: &str) -> Action {
    Action::Miscompute { case: case.into(), error }
}
