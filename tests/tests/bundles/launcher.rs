use std::process::Command;

use crate::support::*;

const JAGUAR: &str = "Opteron_G3,+ssse3,+sse4.1,+sse4.2,+avx,+xsave,+f16c,+bmi1,+movbe,+aes,+pclmulqdq";

fn assert_completes_paris(command: &mut Command) -> Outcome {
    command
        .args(["-p", "The capital of France is", "-n", "2", "--temp", "0", "-no-cnv"])
        .assert_success()
        .assert_output_contains("is Paris")
}

#[test]
fn the_liverpool_build_answers_on_a_jaguar() {
    let target = Target::from_fixture("liverpool");
    let jaguar = ["qemu-x86_64", "-cpu", JAGUAR];
    // QEMU does not follow an exec, so each of the two programs runs under it by itself.
    wrap_command(&jaguar, &target.command("llama-completion --version")).assert_success();
    let mut engine =
        target.program(target.bundle("libexec/llama"), "llama-completion --device none -c 256 -t 2 --no-warmup");
    assert_completes_paris(&mut wrap_command(&jaguar, engine.arg("-m").arg(get_fixture("model/model.gguf"))));
}

#[test]
fn an_older_cpu_is_refused_with_its_missing_features() {
    let target = Target::from_fixture("liverpool-aco");
    let outcome = wrap_command(&["qemu-x86_64", "-cpu", "Opteron_G1"], &target.command("llama-cli --help"))
        .assert_exit_code(REFUSED);
    outcome.assert_output_contains("built for a btver2 CPU, and this one lacks abm, avx");
}

#[test]
fn commands_without_gpu_work_run_no_self_test() {
    let target = Target::from_fixture("liverpool-aco");
    target.record_engine_calls();
    for line in [
        "llama-cli --help",
        "llama-server --version",
        "llama-bench --list-devices",
        "llama-quantize --allow-requantize TINY q8.gguf Q8_0",
    ] {
        target.command(line).assert_success();
    }
    assert_completes_paris(&mut target.command("llama-completion -m SMOL --device none"));
    assert_eq!([target.list_calls("llama-completion").len(), target.count_self_tests()], [1, 0]);
}

#[test]
fn defaults_follow_the_hosts_memory_and_the_users_flags_win() {
    let target = Target::from_fixture("liverpool-aco");
    let complete = || target.command("llama-completion -m SMOL --device none -p a -n 1 -no-cnv");
    complete().assert_success().assert_output_contains("n_ctx = 8192");
    target.edit_plan(|plan| {
        plan["gpu"]["vram_bytes"] = (128 << 20).into();
        plan["gpu"]["shared_bytes"] = (1600 << 20).into();
    });
    complete().assert_success().assert_output_contains("n_ctx = 4096");
    let with_both = complete()
        .args(["--ctx_size", "512"])
        .env("LLAMA_ARG_CTX_SIZE", "1024")
        .assert_success()
        .assert_output_contains("n_ctx = 512");
    complete()
        .args(["--ctx_size", "512"])
        .assert_success()
        .assert_output_contains("n_ctx = 512")
        .assert_lacks("overwritten", &with_both);
    complete().env("LLAMA_ARG_CTX_SIZE", "1024").assert_success().assert_output_contains("n_ctx = 1024");
}

#[test]
fn inherited_variables_cannot_override_the_driver() {
    let conflicting_variables = [
        ("RADV_FORCE_FAMILY", "navi21"),
        ("VK_DRIVER_FILES", "/absent.json"),
        ("VK_ICD_FILENAMES", "/absent.json"),
        ("VK_LOADER_DRIVERS_DISABLE", "*"),
        ("GGML_VK_VISIBLE_DEVICES", "7"),
        ("LD_LIBRARY_PATH", "broken"),
    ];
    for (bundle, flags, name) in
        [("liverpool", "startup", "(RADV KAVERI (LLVM 20."), ("liverpool-aco", "llvm,startup", "(RADV KAVERI)")]
    {
        let target = Target::from_fixture(bundle);
        target.write("broken/libdrm_amdgpu.so.1", "");
        let mut list = target.command("llama-cli --list-devices");
        on_simulated_gpu(list.envs(conflicting_variables).env("RADV_DEBUG", flags))
            .assert_success()
            .assert_output_contains(name)
            .assert_output_contains("Created an instance");
    }
}

#[test]
fn replayed_commands_give_the_same_text() {
    let target = Target::from_fixture("software");
    // Tensors on the CPU split a token's graph.
    for flags in ["-n 300", "-n 40 -ot ffn_up=CPU"] {
        let line = format!("llama-completion -m TINY -p hello -c 512 --temp 0.8 --seed 1 --ignore-eos -no-cnv {flags}");
        let replayed = target.command(&line).env("GGML_VK_REPLAY_STATS", "1").assert_success();
        assert_eq!(replayed.stdout, target.command(&line).env("GGML_VK_DISABLE_REPLAY", "1").assert_success().stdout);

        let (_, counts) = replayed.stderr.rsplit_once("ggml_vulkan: replayed ").unwrap();
        let mut numbers = counts.split(' ').filter_map(|word| word.parse::<u32>().ok());
        let (replayed_count, graph_count) = (numbers.next().unwrap(), numbers.next().unwrap());
        assert!(replayed_count * 10 > graph_count * 8, "only {replayed_count} of {graph_count} graphs were replayed");
    }
}

#[test]
fn a_slow_reader_gets_every_token() {
    let target = Target::from_fixture("liverpool-aco");
    let mut complete = target.command("llama-completion -m TINY --device none -p hello -n 50 --temp 0 -no-cnv");
    // One thread prints the log and the text, and the log's pipe is full until long after the last token.
    let slow_reader = r#"{ head -c 65536 /dev/zero; "$@" 2>&1 > text; } | { sleep 3; cat > log; }"#;
    wrap_command(&["sh", "-c", slow_reader, "sh"], &complete).assert_success();
    assert_eq!(target.read("text"), complete.assert_success().stdout);
    assert!(target.read("log").contains("total time"));
}

#[test]
fn text_that_cannot_be_written_fails_the_run() {
    let target = Target::from_fixture("liverpool-aco");
    let complete = target.command("llama-completion -m TINY --device none -p hello -n 2 -no-cnv");
    wrap_command(&["sh", "-c", r#""$@" > /dev/full"#, "sh"], &complete)
        .assert_exit_code(1)
        .assert_output_contains("could not be written");
}

#[test]
fn only_the_hosts_gpu_family_is_used() {
    let target = Target::from_fixture("software");
    let radeon = get_fixture("liverpool-aco/driver/radeon_icd.x86_64.json").display().to_string();
    target.wrap_engine(&format!(
        r#"export VK_DRIVER_FILES="{radeon}:$VK_DRIVER_FILES" GGML_VK_VISIBLE_DEVICES=0 RADV_DEBUG="#
    ));
    let first_device = |name: &str| {
        target.edit_plan(|plan| plan["gpu"]["device_name"] = name.into());
        on_simulated_gpu(&target.command("llama-cli --list-devices")).assert_success()
    };
    let software = first_device("llvmpipe").assert_output_contains("Vulkan0: llvmpipe");
    first_device("RADV KAVERI").assert_output_contains("(RADV KAVERI)").assert_lacks("llvmpipe", &software);
}
