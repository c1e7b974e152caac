use std::fs;

use crate::support::*;

const BENCH: &str = "ironctl run --unchecked llama-bench -m model.gguf -p 128 -n 64";

/// Writes `whole.gguf` again as `split-00001-of-00003.gguf` and two more.
const SPLIT: &str = "
import gguf
whole, split = gguf.GGUFReader('whole.gguf'), gguf.GGUFWriter('split.gguf', 'llama', split_max_tensors=8)
for field in whole.fields.values():
    if field.name.startswith(('llama.', 'tokenizer.')):
        split.add_key_value(field.name, field.contents(), *field.types)
for tensor in whole.tensors:
    split.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
split.write_header_to_file()
split.write_kv_data_to_file()
split.write_tensors_to_file()
";

/// Runs where the store cannot be seen, and gives up after `seconds`.
fn run_without_nix_store(target: &Target, seconds: &str, line: &str) -> std::process::Command {
    copy_tree(&get_fixture("sim"), &target.path("sim"));
    copy_tree(&get_fixture("model/model.gguf"), &target.path("model.gguf"));
    with_mounts(
        "mount -t tmpfs none /nix",
        &wrap_command(&["timeout", seconds, "sim/bin/simulate"], &target.command(line)),
    )
}

/// Mesa writes a file for each shader that it compiles.
fn count_compiled_shaders(target: &Target) -> usize {
    let files = target.program("find", "cache -type f -path */mesa_shader_cache/??/*").assert_success().stdout;
    files.lines().count()
}

/// Returns the number of compiled shaders that `ironctl warm` printed for its one model.
#[track_caller]
fn parse_compiled_count(warm: &Outcome) -> u32 {
    let count =
        warm.stdout.split_once(" shaders compiled").and_then(|(start, _)| start.rsplit(' ').next()?.parse().ok());
    count.unwrap_or_else(|| panic!("no count of compiled shaders in {warm:#?}"))
}

#[test]
fn the_main_job_runs_anywhere_and_compiles_nothing() {
    let target = Target::from_fixture("liverpool");
    run_without_nix_store(&target, "300", "llama-cli --list-devices")
        .assert_success()
        .assert_output_contains("RADV KAVERI (LLVM 20.");
    let before = count_compiled_shaders(&target);
    run_without_nix_store(&target, "300", BENCH)
        .assert_success()
        .assert_output_contains("pp128")
        .assert_output_contains("tg64");
    let shapes =
        "ironctl run --unchecked llama-bench -m SMOL -r 1 -p 3,11,47,100,700 -n 2 -d 0,900,5000 -ub 24,512 -fa off,on";
    on_simulated_gpu(&target.command(shapes)).assert_success();
    assert_eq!(count_compiled_shaders(&target), before);

    fs::remove_dir_all(target.bundle("caches")).unwrap();
    run_without_nix_store(&target, "300", BENCH).assert_success();
    assert!(count_compiled_shaders(&target) > before + 10, "without the caches, compiles are seen");
}

#[test]
fn the_main_job_times_out_on_the_unpatched_driver() {
    let target = Target::from_fixture("liverpool");
    copy_tree(&get_fixture("stock/driver"), &target.bundle("driver"));
    run_without_nix_store(&target, "20", BENCH).assert_exit_code(124).assert_output_contains("another driver made it");
}

#[test]
fn a_cache_misses_wherever_its_code_could_be_wrong() {
    let target = Target::from_fixture("liverpool-aco");
    let cache = |variables: &[&str]| {
        let check = wrap_command(&[&["env"], variables].concat(), &target.command("ironctl check --json"));
        let counts = on_simulated_gpu(&check).assert_exit_code(1).json()["shader_cache"].clone();
        ["hits", "misses", "foreign"].map(|name| counts[name].as_u64().unwrap() > 0)
    };
    assert_eq!(cache(&[]), [true, false, false]);
    assert_eq!(cache(&["AMDGPU_SIM_DEVICE_ID=0x9923"]), [true, false, false]);
    assert_eq!(cache(&["AMDGPU_SIM_HIGH_ADDRESSES=1"]), [false, true, false]);

    fs::remove_dir_all(target.bundle("caches/aco")).unwrap();
    copy_tree(&get_fixture("liverpool/caches/aco"), &target.bundle("caches/aco"));
    target.reseal();
    assert_eq!(cache(&[]), [false, true, true]);
}

#[test]
fn a_damaged_pack_is_a_miss() {
    let target = Target::from_fixture("liverpool-aco");
    let pack = target.bundle("caches/aco/shaders-liverpool-aco.pack");
    let mut bytes = fs::read(&pack).unwrap();
    bytes.iter_mut().skip(100_000).step_by(500).for_each(|byte| *byte ^= 1);
    fs::write(pack, bytes).unwrap();
    assert_ne!(parse_compiled_count(&on_simulated_gpu(&target.command("ironctl warm TINY")).assert_success()), 0);
}

#[test]
fn an_uncommon_model_is_warmed_on_the_target_or_from_its_header() {
    let target = Target::from_fixture("liverpool-aco");
    target.command("llama-quantize --allow-requantize --pure TINY rare.gguf Q2_K").assert_success();
    target.command("llama-quantize --allow-requantize --pure TINY whole.gguf IQ3_S").assert_success();
    let mut python = target.program(get_fixture("toolchain/bin/python3"), "-c");
    python.arg(SPLIT).env("PYTHONPATH", get_fixture("llama-source/gguf-py")).assert_success();
    let both = "warm rare.gguf split-00001-of-00003.gguf";
    let warm = |bundle: &str, cache: &str| {
        let mut ironctl = target.program(target.path(bundle).join("bin/ironctl"), both);
        on_simulated_gpu(ironctl.env("XDG_CACHE_HOME", target.path(cache)))
            .assert_success()
            .stdout
            .matches(" 0 shaders compiled")
            .count()
    };
    assert_eq!([warm("my bundle", "cache"), warm("my bundle", "cache")], [0, 2]);

    target.program("sh", "-c").arg("head -c 30000 rare.gguf > header.gguf").assert_success();
    let oldiron = |words: &str| target.program(get_fixture("oldiron/bin/oldiron"), words);
    oldiron("warm liverpool-aco header.gguf split-00001-of-00003.gguf").assert_success();
    assert_eq!(warm("dist/liverpool-aco", "fresh"), 2);

    fs::remove_file(target.path("split-00002-of-00003.gguf")).unwrap();
    oldiron("warm liverpool-aco split-00001-of-00003.gguf")
        .assert_exit_code(1)
        .assert_output_contains("cannot read the model split-00002");
}

#[test]
fn warming_keeps_every_shader_on_a_slow_disk() {
    let target = Target::from_fixture("liverpool-aco");
    target.write("slow.c", include_str!("slow_disk.c"));
    let slow = target.path("slow.so");
    target.program(get_fixture("toolchain/bin/cc"), "-shared slow.c -o").arg(&slow).assert_success();
    let mut patchelf = target.program(get_fixture("toolchain/bin/patchelf"), "--add-needed");
    patchelf
        .args([slow, target.bundle("libexec/llama")])
        .env("LD_LIBRARY_PATH", get_fixture("toolchain/lib"))
        .assert_success();

    let warm = || {
        on_simulated_gpu(target.command("ironctl warm").arg(get_fixture("test-models/embedding.gguf"))).assert_success()
    };
    assert_ne!(parse_compiled_count(&warm()), 0);
    assert_eq!(parse_compiled_count(&warm()), 0);
}

#[test]
fn a_quantized_kv_cache_is_warmed_when_its_variables_name_it() {
    let target = Target::from_fixture("liverpool-aco");
    let warm = |kind: &str| {
        let types = ["LLAMA_ARG_CACHE_TYPE_K", "LLAMA_ARG_CACHE_TYPE_V"].map(|name| (name, kind));
        on_simulated_gpu(target.command("ironctl warm SMOL").envs(types))
    };
    warm("q8").assert_exit_code(1).assert_output_contains("Unsupported cache type: q8");
    assert_ne!(parse_compiled_count(&warm("q8_0").assert_success()), 0);
    let before = count_compiled_shaders(&target);
    let shapes = "ironctl run --unchecked llama-bench -m SMOL -r 1 -p 3,47,700 -n 2 -d 0,5000 -ctk q8_0 -ctv q8_0";
    on_simulated_gpu(&target.command(shapes)).assert_success();
    assert_eq!(count_compiled_shaders(&target), before);
}

#[test]
fn a_long_context_without_flash_attention_compiles_nothing() {
    let target = Target::from_fixture("liverpool-aco");
    let bench = |depth: u32| {
        let line = format!("ironctl run --unchecked llama-bench -m TINY -r 1 -p 40 -n 2 -fa off -d {depth}");
        on_simulated_gpu(&target.command(&line)).assert_success();
        count_compiled_shaders(&target)
    };
    assert_eq!(bench(0), bench(20_000));
}

#[test]
fn mesa_names_every_chip_as_the_catalog_does() {
    let target = Target::from_fixture("liverpool-aco");
    let catalog = fs::read_to_string(get_project_root().join("crates/hardware/catalog/gpus.yaml")).unwrap();
    for chip in catalog.lines().filter_map(|line| line.strip_prefix("- name: ")).filter(|chip| *chip != "lavapipe") {
        target.write("host.yaml", &format!("gpu: {{chip: {chip}, vram: 2 GB}}\ncpu: k8\nuserland: arch"));
        let plan = target.program(get_fixture("oldiron/bin/oldiron"), "plan host.yaml --json").assert_success().json();
        let variables = plan["build"]["simulator"].as_object().unwrap().iter();
        let described = variables.map(|(name, value)| format!("{name}={}", value.as_str().unwrap()));
        let list = wrap_command(
            &Vec::from_iter(["env".into()].into_iter().chain(described)),
            &target.command("llama-cli --list-devices"),
        );
        let shared = (plan["gpu"]["shared_bytes"].as_u64().unwrap() >> 20).max(3450);
        let memory = if plan["gpu"]["apu"] == true { 2048 + shared } else { 2048 };
        on_simulated_gpu(&list)
            .assert_success()
            .assert_output_contains(&format!("({}) ({memory} MiB", plan["gpu"]["device_name"].as_str().unwrap()));
    }
}
