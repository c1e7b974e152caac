use oldiron_hardware::gpu::GPUS;
use oldiron_hardware::version::Version;
use serde_json::{Value, json};

use crate::support::{PS4_HOST_FILE, TestDirectory};

fn plan_with(chip: &str, extra_lines: &str) -> Value {
    TestDirectory::empty().plan(PS4_HOST_FILE.replace("liverpool", chip) + extra_lines).unwrap()
}

#[test]
fn liverpool() {
    insta::assert_snapshot!(TestDirectory::empty().run_oldiron(&["plan", "liverpool"]).unwrap());
}

#[test]
fn patches_follow_the_chip_and_the_compiler() {
    let summarize = |plan: Value| json!([plan["compiler"], plan["patches"], plan["env"]["RADV_DEBUG"]]);
    let (lds, flat, grid) = ("aco-narrow-lds", "aco-no-flat", "radv-llvm-num-workgroups");
    let scratch = "radv-llvm-no-scratch";
    assert_eq!(summarize(plan_with("gladius", "")), json!(["llvm", [lds, flat, scratch, grid], "llvm,nocompute"]));
    assert_eq!(summarize(plan_with("liverpool", "compiler: ACO")), json!(["aco", [lds, flat], "nocompute"]));
    assert_eq!(summarize(plan_with("liverpool", "mesa: 26.1.6")), json!(["aco", [lds, flat], "nocompute"]));
    assert_eq!(summarize(plan_with("kaveri", "")), json!(["aco", [], null]));
    assert_eq!(summarize(plan_with("navi10", "compiler: llvm")), json!(["llvm", [grid], "llvm"]));
    assert_eq!(summarize(plan_with("navi23", "compiler: llvm")), json!(["llvm", [], "llvm"]));
}

#[test]
fn a_host_adds_variables_and_sets_its_limit() {
    let plan = plan_with(
        "liverpool",
        "run-limit: none\nmesa: 25.2.8\nenv:\n  RADV_DEBUG: zerovram,-nocompute\n  GGML_VK_MAX_NODES_PER_SUBMIT: 16",
    );
    assert_eq!(plan["env"]["RADV_DEBUG"], "llvm,zerovram");
    assert_eq!(plan["env"]["GGML_VK_MAX_NODES_PER_SUBMIT"], "16");
    assert_eq!((&plan["run_limit"], &plan["versions"]["built_by_us"]), (&json!(null), &json!(false)));
}

#[test]
fn defaults_follow_the_kind_of_gpu() {
    let defaults = |chip: &str| {
        let plan = plan_with(chip, "");
        json!([plan["defaults"]["LLAMA_ARG_FLASH_ATTN"], plan["defaults"]["GGML_VK_KEEPALIVE"]])
    };
    assert_eq!(defaults("gladius"), json!(["off", null]));
    assert_eq!(defaults("kaveri"), json!(["off", null]));
    assert_eq!(defaults("raven"), json!([null, null]));
    assert_eq!(defaults("tahiti"), json!(["off", "2"]));
    assert_eq!(defaults("polaris10"), json!([null, "2"]));
    assert_eq!(defaults("lavapipe"), json!([null, null]));
}

#[test]
fn an_old_mesa_caps_workgroups_on_the_chips_with_the_register_allocation_hang() {
    let get_settings = |chip: &str, mesa: &str| {
        let plan = plan_with(chip, &format!("mesa: {mesa}"));
        let warm_size = &plan["build"]["warm"]["aco"]["OLDIRON_MAX_WORKGROUP_SIZE"];
        json!([plan["env"]["RADV_DEBUG"], plan["env"]["OLDIRON_MAX_WORKGROUP_SIZE"], warm_size])
    };
    let gfx6_chips = GPUS.iter().filter(|gpu| gpu.gfx == Some(Version::new("gfx6"))).map(|gpu| gpu.name.as_str());
    for chip in gfx6_chips.chain(["bonaire", "kabini", "mullins"]) {
        assert_eq!(get_settings(chip, "25.0.7"), json!(["nocompute", "256", "256"]), "{chip}");
        assert_eq!(get_settings(chip, "25.2.6"), json!([null, null, null]), "{chip}");
    }
    for chip in ["hawaii", "kaveri", "tonga"] {
        assert_eq!(get_settings(chip, "25.0.7"), json!([null, null, null]), "{chip}");
    }
}

#[test]
fn any_host_may_set_a_valid_maximum_workgroup_size() {
    for size in ["256", "512", "1024"] {
        for (chip, mesa) in [("polaris10", "25.2.6"), ("tahiti", "25.0.7")] {
            let plan = plan_with(chip, &format!("mesa: {mesa}\nenv:\n  OLDIRON_MAX_WORKGROUP_SIZE: {size}"));
            assert_eq!(plan["env"]["OLDIRON_MAX_WORKGROUP_SIZE"], size);
            assert_eq!(plan["build"]["warm"]["aco"]["OLDIRON_MAX_WORKGROUP_SIZE"], size);
        }
    }
    for entry in ["OLDIRON_MAX_WORKGROUP_SIZE: 128", "OLDIRON_MAX_WORKGROUP_SIZE: none", "OLDIRON_UNCHECKED: 1"] {
        let error = TestDirectory::empty().plan(format!("{PS4_HOST_FILE}env:\n  {entry}")).unwrap_err();
        assert!(error.contains("mine.yaml:8"), "{error}");
    }
}

#[test]
fn only_navi10_defaults_to_a_smaller_micro_batch() {
    let sizes = ["navi10", "navi12", "navi14", "gfx1013"]
        .map(|chip| plan_with(chip, "")["defaults"]["LLAMA_ARG_UBATCH"].take());
    assert_eq!(json!(sizes), json!(["384", null, null, null]));
}

#[test]
fn each_mesa_series_gets_its_own_diffs_and_a_simulated_kernel_that_it_runs_on() {
    for (mesa, series, drm_minor) in [("25.0.7", "25.0", "35"), ("25.2.8", "25.2", "49"), ("26.1.6", "26.1", "54")] {
        let build = &plan_with("liverpool", &format!("mesa: {mesa}"))["build"];
        assert_eq!(build["driver_fixes"][0], format!("aco-narrow-lds/{series}.diff"));
        assert_eq!(build["simulator_patches"], json!(["drm-shim-described-device/25.2.diff"]));
        assert_eq!(build["simulator"]["AMDGPU_SIM_DRM_MINOR"], drm_minor);
        assert!(build["warm"]["aco"].is_object());
    }
    let error = TestDirectory::empty().plan(format!("{PS4_HOST_FILE}compiler: llvm\nmesa: 26.1.6")).unwrap_err();
    assert!(error.contains("mine.yaml:7") && error.contains("ignores llvm"), "{error}");
}

#[test]
fn a_missing_diff_is_an_error_for_a_fix_and_a_warning_otherwise() {
    let checkout = TestDirectory::checkout();
    checkout.edit("sources.lock", "\"25.2.8\"", "\"27.0.0\"");
    let error = checkout.plan(format!("{PS4_HOST_FILE}mesa: 27.0.0")).unwrap_err();
    assert!(error.contains("mine.yaml:7: known to be wrong") && error.contains("aco-narrow-lds"), "{error}");
    let unaffected = checkout.plan(PS4_HOST_FILE.replace("liverpool", "hawaii") + "mesa: 27.0.0").unwrap();
    assert_eq!(unaffected["build"]["warm"], json!({}), "no cache ships without the cache-key patch");
    let warnings = checkout.get_warnings();
    assert!(warnings.contains("mine.yaml:7: the patch radv-cache-key is left out"), "{warnings}");
}

#[test]
fn pinning_a_retired_llama_cpp_warns_with_the_replacement() {
    let directory = TestDirectory::empty();
    for (pin, expects_warning) in [("4df29be4f", true), ("4DF29BE", true), ("v1.0.0", false), ("f5e6915c2", false)] {
        assert_eq!(
            directory.plan(format!("{PS4_HOST_FILE}llama-cpp: {pin}")).unwrap()["versions"]["llama_cpp"],
            "1.0.0"
        );
        let warnings = directory.get_warnings();
        assert_eq!(
            warnings.contains("mine.yaml:7") && warnings.contains("`llama-cpp: 1.0.0`"),
            expects_warning,
            "{warnings}"
        );
    }
}

#[test]
fn a_host_is_found_by_any_name_of_its_chip() {
    let directory = TestDirectory::empty();
    for (input, host) in [("ps4", "liverpool"), ("PS4 Pro", "gladius"), ("rx570", "rx580"), ("vega64", "vega56")] {
        assert!(directory.run_oldiron(&["plan", input]).unwrap().starts_with(&format!("{host}: ")));
    }
    assert!(directory.run_oldiron(&["plan", "steam-deck"]).unwrap_err().contains("no host has the chip vangogh"));
}

#[test]
fn the_toolchain_must_have_llvm_20_and_meson_1_4() {
    for (old, new, expected_message) in
        [("\"20.1.8\"", "\"21.1.0\"", "only LLVM 20"), ("\"1.12.0\"", "\"1.3.2\"", "1.4 or newer")]
    {
        let checkout = TestDirectory::checkout();
        checkout.edit("sources.lock", old, new);
        assert!(checkout.plan(PS4_HOST_FILE).unwrap_err().contains(expected_message));
    }
}

fn plan_with_gpus(list: &str) -> Result<Value, String> {
    TestDirectory::empty().plan(format!("gpu: [{list}]\ncpu: jaguar\nuserland: arch"))
}

#[test]
fn several_gpus_get_the_union_of_their_requirements() {
    let plan =
        plan_with_gpus("{chip: hawaii, vram: 4 GB}, {chip: vega10, vram: 8 GB}, {chip: hawaii, vram: 4 GB}").unwrap();
    assert_eq!([&plan["build"]["shader_class"], &plan["defaults"]["LLAMA_ARG_CTX_SIZE"]], ["fp16", "32768"]);
    assert_eq!(Vec::from_iter(plan["build"]["warmed_gpus"].as_object().unwrap().keys()), ["hawaii", "vega10"]);
    assert!(plan["kernel"]["notes"][0].as_str().unwrap().contains("cik_support"));

    assert!(plan_with_gpus("").unwrap_err().contains("1 to 16 GPUs"));
    assert!(
        plan_with_gpus("{chip: hawaii, vram: 4 GB}, {chip: hawaii, vram: 4}").unwrap_err().contains("vram of entry 2")
    );
    assert!(plan_with_gpus("{chip: hawaii, vram: 4 GB, gtt: 4 GB}").unwrap_err().contains("only an APU"));
}

#[test]
fn fit_uses_the_memory_sizes_of_the_host_file() {
    let directory = TestDirectory::empty();
    let get_best_model_gib = |gtt: &str| {
        directory.write(
            "mine.yaml",
            format!("gpu: {{chip: bc-250, vram: 512 MB, gtt: {gtt}}}\ncpu: znver2\nuserland: arch"),
        );
        let listing: Value =
            serde_json::from_str(&directory.run_oldiron(&["fit", "mine.yaml", "--json"]).unwrap()).unwrap();
        listing["models"][0]["weight_bytes"].as_u64().unwrap() >> 30
    };
    assert_eq!([get_best_model_gib("4 GB"), get_best_model_gib("14 GB")], [2, 10]);
    assert!(directory.run_oldiron(&["fit", "liverpool", "mine.yaml"]).unwrap_err().contains("not a GGUF model"));
}

#[test]
fn an_external_patch_is_applied_last_and_never_omitted() {
    let directory = TestDirectory::empty();
    let plan = |patch: &str| directory.run_oldiron(&["plan", "liverpool", "--json", "--patch", patch]);
    for (name, diff) in [("mine", "patch.diff"), ("old", "24.0.diff"), ("aco-no-flat", "patch.diff")] {
        directory.write(&format!("{name}/patch.yaml"), "why: A test.\nsource: mesa");
        directory.write(&format!("{name}/{diff}"), "");
    }
    let planned: Value = serde_json::from_str(&plan("mine/").unwrap()).unwrap();
    assert_eq!(planned["build"]["driver_patches"].as_array().unwrap().last().unwrap(), "mine/patch.diff");
    assert!(plan("old").unwrap_err().contains("your patch old does not fit"));
    assert!(plan("aco-no-flat").unwrap_err().contains("another patch is named aco-no-flat"));
    assert!(plan("mine/patch.diff").unwrap_err().contains("is not a directory"));
}
