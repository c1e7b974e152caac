//! llama.cpp's other tools, on the emulated PS4.

mod output_files;

use crate::faults::on_emulated_gpu;
use crate::server::get_test_model;
use crate::support::*;

#[test]
fn a_model_is_measured_split_and_quantized() {
    let target = Target::from_fixture("liverpool-aco");
    target.write("text", &"ab cd ef gh ij kl mn op ".repeat(20));
    let perplexity = |flags: &str| -> f64 {
        let outcome = on_emulated_gpu(&target.command(&format!("llama-perplexity -f text -c 32 --chunks 2 {flags}")))
            .assert_success();
        let log = outcome.stdout + &outcome.stderr;
        log.split("PPL = ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
    };
    let whole = perplexity("-m TINY");
    assert!((whole / perplexity("-m TINY --device none") - 1.0).abs() < 0.05);

    target.command("llama-gguf-split --split-max-tensors 12 TINY part").assert_success();
    assert_eq!(perplexity("-m part-00001-of-00002.gguf"), whole);
    let weights = |model: &str| {
        target.command(&format!("ironctl fit --json {model}")).assert_success().json()["weight_bytes"].clone()
    };
    assert_eq!(weights("part-00001-of-00002.gguf"), weights("TINY"));

    assert_refused(&mut on_simulated_gpu(&target.command("llama-imatrix -m TINY -f text")), "empty-output");
    on_emulated_gpu(&target.command("llama-imatrix -m TINY -f text -c 32 --chunks 2 -o importance.gguf"))
        .assert_success();
    let quantize = "llama-quantize --allow-requantize --imatrix importance.gguf TINY small.gguf IQ4_XS";
    target.command(quantize).assert_success().assert_output_contains("importance matrix entries");
}

#[test]
fn a_vision_model_is_warmed_and_matches_the_cpu() {
    let target = Target::from_fixture("liverpool-aco");
    std::os::unix::fs::symlink(get_test_model("vision-encoder"), target.path("encoder.gguf")).unwrap();
    for (name, pixels) in [("stripes.ppm", "~~~~~~~~~   "), ("dark.ppm", "!!!!! !!!!! ")] {
        target.write(name, &format!("P6\n8 8\n255\n{}", pixels.repeat(16)));
    }
    on_emulated_gpu(&target.command("ironctl warm encoder.gguf"))
        .assert_exit_code(1)
        .assert_output_contains("name its model just before it");
    let compiled =
        || target.program("find", "cache -type f -path */mesa_shader_cache/??/* -printf %p%s").assert_success().stdout;
    on_emulated_gpu(&target.command("ironctl warm TINY")).assert_success();
    let without_encoder = compiled();
    on_emulated_gpu(&target.command("ironctl warm TINY encoder.gguf")).assert_success();
    let before = compiled();
    assert_ne!(before, without_encoder);
    on_emulated_gpu(&target.command("ironctl warm TINY -- --mmproj encoder.gguf"))
        .assert_success()
        .assert_output_contains(": 0 shaders compiled");

    let describe_image = |picture: &str, flags: &str| {
        let job = "llama-mtmd-cli -m TINY --mmproj encoder.gguf --chat-template gemma -p what -n 4 --temp 0";
        on_emulated_gpu(&target.command(&format!("{job} --image {picture} {flags}")))
            .assert_success()
            .stdout
            .trim()
            .to_owned()
    };
    let answer = describe_image("stripes.ppm", "");
    assert_eq!(compiled(), before);
    assert!(!answer.is_empty());
    assert_eq!(answer, describe_image("stripes.ppm", "--device none --no-mmproj-offload"));
    assert_ne!(answer, describe_image("dark.ppm", ""));
}

/// What llama-server allocates on the GPU, by its own log, in MiB.
fn sum_allocated_mib(log: &str) -> f64 {
    let sizes =
        log.lines().filter(|line| line.contains(" Vulkan0 ")).filter_map(|line| line.split_once("buffer size ="));
    sizes.map(|(_, size)| size.split_whitespace().next().unwrap().parse::<f64>().unwrap()).sum()
}

#[test]
fn fit_counts_what_llama_cpp_allocates() {
    let target = Target::from_fixture("liverpool-aco");
    for family in ["03-llama", "10-qwen3", "12-qwen35", "15-gemma3", "17-gemma4", "19-lfm2"] {
        copy_tree(&get_fixture(&format!("model-headers/{family}")), &target.path("model.gguf"));
        target.program("truncate", "-s 2G model.gguf").assert_success();
        let estimate = target.command("ironctl fit --json model.gguf").assert_success().json();
        let (port, context) = (find_free_port(), &estimate["context"]);
        let server = format!("ironctl run --unchecked llama-server -m model.gguf -c {context} --port {port} -v");
        let log = format!("--fit off --no-warmup --log-file {family}.log");
        let _server = spawn_background(&mut on_simulated_gpu(&target.command(&format!("{server} {log}"))));
        wait_until(|| target.read(&format!("{family}.log")).contains("Vulkan0 compute buffer size ="));
        let allocated_mib = sum_allocated_mib(&target.read(&format!("{family}.log")));
        let estimated_mib = estimate["needed_bytes"].as_f64().unwrap() / f64::from(1 << 20) - 128.0;
        assert!(
            (1.0..1.15).contains(&(estimated_mib / allocated_mib)),
            "{family}: {estimated_mib} MiB for {allocated_mib}"
        );
    }
}
