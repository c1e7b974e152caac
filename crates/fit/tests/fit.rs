use std::io::Cursor;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io, thread};

use clap::Parser;
use oldiron_fit::Fit;
use oldiron_fit::budget::MemoryBudget;
use oldiron_fit::estimate::FitEstimate;
use oldiron_fit::gguf::GgufHeader;
use oldiron_fit::requirements::MemoryRequirements;
use oldiron_formats::manifest::Manifest;
use oldiron_formats::plan::{Gpu, RunPlan};
use oldiron_hardware::size::{GIB, MIB};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const Q3_K: u32 = 11;
const Q4_K: u32 = 12;
const Q6_K: u32 = 14;

/// Qwen3-8B's header, with every matrix of its layers in one type.
fn encode_qwen3_8b_header(tensor_type: u32) -> Vec<u8> {
    let encode_string = |text: &str| [&(text.len() as u64).to_le_bytes()[..], text.as_bytes()].concat();
    let numbers: [(&str, u32); 6] = [
        ("block_count", 36),
        ("context_length", 40960),
        ("embedding_length", 4096),
        ("feed_forward_length", 12288),
        ("attention.head_count", 32),
        ("attention.head_count_kv", 8),
    ];
    let rows = [("attn_q", 4096), ("attn_k", 1024), ("attn_v", 1024), ("attn_output", 4096)];
    let rows = rows.into_iter().chain(["ffn_gate", "ffn_up", "ffn_down"].map(|name| (name, 12288u64)));
    let list_layer_tensors =
        |layer| rows.clone().map(move |(name, rows)| (format!("blk.{layer}.{name}.weight"), rows, tensor_type));
    let tables = [("token_embd.weight".into(), 151936, tensor_type), ("output.weight".into(), 151936, Q6_K)];
    let tensors: Vec<_> = (0..36).flat_map(list_layer_tensors).chain(tables).collect();

    let mut bytes = [&b"GGUF\x03\0\0\0"[..], &(tensors.len() as u64).to_le_bytes(), &7u64.to_le_bytes()].concat();
    bytes.extend([encode_string("general.architecture"), vec![8, 0, 0, 0], encode_string("qwen3")].concat());
    for (key, value) in numbers {
        bytes.extend([&encode_string(&format!("qwen3.{key}"))[..], &[4, 0, 0, 0], &value.to_le_bytes()].concat());
    }
    for (name, rows, tensor_type) in tensors {
        let shape = [4096, rows].map(u64::to_le_bytes).concat();
        bytes.extend([&encode_string(&name)[..], &[2, 0, 0, 0], &shape, &tensor_type.to_le_bytes(), &[0; 8]].concat());
    }
    bytes
}

fn estimate_fit(header: &[u8], budget: &MemoryBudget) -> FitEstimate {
    FitEstimate::new(&MemoryRequirements::from_header(&GgufHeader::read(header).unwrap()).unwrap(), budget)
}

fn create_ps4_plan() -> RunPlan {
    let mut plan = Manifest::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/released/0.1.0")).unwrap().plan;
    let (device_name, bandwidth_gb_per_s) = ("RADV KAVERI".into(), Some(176));
    plan.gpu =
        Gpu { device_name, bandwidth_gb_per_s, apu: true, vram_bytes: GIB, shared_bytes: 3450 * MIB, ..plan.gpu };
    plan.defaults.insert("LLAMA_ARG_FLASH_ATTN".into(), "off".into());
    plan
}

/// The console on which an owner ran the Q3_K_S, and saw the Q4_K_M fail at its first submission.
fn create_ps4_pro_budget(pages_limit: u64) -> MemoryBudget {
    let root = tempfile::tempdir().unwrap();
    for (file, contents) in [
        ("sys/class/drm/card0/device/uevent", "DRIVER=amdgpu\nPCI_ID=1002:9924".into()),
        ("sys/class/drm/card0/device/mem_info_vram_total", (128 * MIB).to_string()),
        ("sys/class/drm/card0/device/mem_info_gtt_total", (3895 * MIB).to_string()),
        ("sys/module/ttm/parameters/pages_limit", pages_limit.to_string()),
    ] {
        fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        fs::write(root.path().join(file), contents).unwrap();
    }
    MemoryBudget::from_machine(&create_ps4_plan(), root.path())
}

#[test]
fn agrees_with_a_ps4_pro_owners_report() {
    let (small, large) = (
        estimate_fit(&encode_qwen3_8b_header(Q3_K), &create_ps4_pro_budget(0)),
        estimate_fit(&encode_qwen3_8b_header(Q4_K), &create_ps4_pro_budget(0)),
    );
    assert!(small.fits && (1024..4096).contains(&small.context), "{small:?}");
    assert_eq!((large.fits, large.context, large.best_tokens_per_second), (false, 0, None));
    assert!(!estimate_fit(&encode_qwen3_8b_header(Q4_K), &MemoryBudget::from_plan(&create_ps4_plan())).fits);
}

#[test]
fn the_ttm_limit_affects_the_estimate_and_the_defaults() {
    let limited = create_ps4_pro_budget(2 * GIB / 4096);
    assert!(!estimate_fit(&encode_qwen3_8b_header(Q3_K), &limited).fits);
    assert_eq!(limited.build_default_env()["LLAMA_ARG_FIT_TARGET"], (3895 - 2048 + 128).to_string());
}

#[test]
fn discrete_gpus_are_summed_and_exclude_an_apu() {
    let apu = create_ps4_plan().gpu;
    let card = Gpu { apu: false, vram_bytes: 4 * GIB, shared_bytes: 0, ..apu.clone() };
    let fits = |gpus: Vec<Gpu>| estimate_fit(&encode_qwen3_8b_header(Q4_K), &MemoryBudget::from_gpus(gpus)).fits;
    assert_eq!([fits(vec![card.clone(), apu]), fits(vec![card.clone(), card])], [false, true]);
}

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    fit: Fit,
}

fn run_fit(budget: &MemoryBudget, arguments: &[&str]) -> anyhow::Result<Value> {
    let cli = Cli::parse_from([&["fit", "--json"], arguments].concat());
    Ok(serde_json::from_str(&cli.fit.run(budget, "llama-cli")?)?)
}

fn run_fit_on_ps4(arguments: &[&str]) -> anyhow::Result<Value> {
    run_fit(&MemoryBudget::from_plan(&create_ps4_plan()), arguments)
}

fn create_cards(chips: &[&str]) -> MemoryBudget {
    let card = Gpu { apu: false, vram_bytes: 8 * GIB, shared_bytes: 0, ..create_ps4_plan().gpu };
    MemoryBudget::from_gpus(chips.iter().map(|chip| Gpu { chip: chip.to_string(), ..card.clone() }).collect())
}

#[test]
fn recurrent_models_are_not_suggested_where_they_are_reported_to_hang() {
    let suggests_qwen35 = |chips: &[&str]| {
        let listing = run_fit(&create_cards(chips), &[]).unwrap();
        let models = listing["models"].as_array().unwrap();
        assert!(!models.is_empty() && models.iter().all(|model| model["command"].is_string()), "{listing}");
        models.iter().any(|model| model["model"].as_str().unwrap().contains("Qwen3.5"))
    };
    assert!(!suggests_qwen35(&["navi10"]) && !suggests_qwen35(&["polaris10", "navi10"]));
    assert!(["navi12", "navi14", "gfx1013", "polaris10"].iter().all(|chip| suggests_qwen35(&[chip])));
}

#[test]
fn a_named_recurrent_model_gets_a_warning_and_no_command_there() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.gguf");
    // Each name is as long as the one that it replaces, so the header stays valid.
    let cases = [("attn_output", false), ("ssm_conv1d_", true), ("shortconv.c", true)];
    for (tensor_name, is_recurrent) in cases {
        let mut header = encode_qwen3_8b_header(Q3_K);
        let offset = header.windows(tensor_name.len()).position(|bytes| bytes == b"attn_output").unwrap();
        header[offset..][..tensor_name.len()].copy_from_slice(tensor_name.as_bytes());
        fs::write(&path, header).unwrap();
        for (chip, has_warning) in [("navi10", is_recurrent), ("navi14", false)] {
            let report = run_fit(&create_cards(&[chip]), &[path.to_str().unwrap()]).unwrap();
            let actual = (report["fits"] == true, report["warning"].is_string(), report["command"].is_null());
            assert_eq!(actual, (true, has_warning, has_warning), "{tensor_name} on {chip}");
        }
    }
}

#[test]
fn the_first_suggestion_for_a_ps4_has_over_2_gib_of_weights() {
    let first = run_fit_on_ps4(&[]).unwrap()["models"][0].take();
    assert!(first["weight_bytes"].as_u64().unwrap() > 2 * GIB, "{first}");
    assert!(first["command"].as_str().unwrap().starts_with("llama-cli -hf "), "{first}");
}

/// An endless stream of tensor data that counts the bytes read.
struct CountingReader(Arc<AtomicU64>);

impl io::Read for CountingReader {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(bytes.len())
    }
}

#[test]
fn downloads_only_the_header_from_hugging_face() {
    if env::var_os("HF_TOKEN").is_some_and(|token| token == "for-the-test") {
        assert_eq!(run_fit_on_ps4(&["owner/model"]).unwrap()["fits"], false);
        assert_eq!(run_fit_on_ps4(&["hf.co/owner/model:q3_k_s"]).unwrap()["fits"], true);
        assert!(
            format!("{:#}", run_fit_on_ps4(&["owner/model:F16"]).unwrap_err()).contains("no F16, only m-BF16.gguf")
        );
        assert!(format!("{:#}", run_fit_on_ps4(&["owner/other"]).unwrap_err()).contains("404"));
        return;
    }
    let (server, bytes_read) = (tiny_http::Server::http("127.0.0.1:0").unwrap(), Arc::new(AtomicU64::new(0)));
    let (endpoint, counter) = (format!("http://{}", server.server_addr()), bytes_read.clone());
    thread::spawn(move || {
        for request in server.incoming_requests() {
            let files = ["mmproj-Q4_K_M.gguf", "m-BF16.gguf", "a b/m-Q3_K_S.gguf", "m-Q4_K_M.gguf"];
            let model = |tensor_type| {
                Box::new(io::Read::chain(
                    Cursor::new(encode_qwen3_8b_header(tensor_type)),
                    CountingReader(counter.clone()),
                ))
            };
            let (status, body): (u16, Box<dyn io::Read>) = match request.url() {
                _ if request.headers().iter().all(|it| it.value != "Bearer for-the-test") => {
                    (401, Box::new(io::empty()))
                }
                "/api/models/owner/model/tree/main?recursive=true" => {
                    (200, Box::new(Cursor::new(json!(files.map(|path| json!({ "path": path }))).to_string())))
                }
                "/owner/model/resolve/main/m-Q4_K_M.gguf" => (200, model(Q4_K)),
                "/owner/model/resolve/main/a%20b/m-Q3_K_S.gguf" => (200, model(Q3_K)),
                _ => (404, Box::new(io::empty())),
            };
            let _ = request.respond(tiny_http::Response::new(status.into(), vec![], body, None, None));
        }
    });
    // A child process, because the test needs its own environment.
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg("downloads_only_the_header").env("MODEL_ENDPOINT", endpoint).env("HF_TOKEN", "for-the-test");
    let output = child.env("no_proxy", "127.0.0.1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert!((1..64 * MIB).contains(&bytes_read.load(Ordering::Relaxed)), "more was read than the socket buffers hold");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_corrupt_header_gives_an_error_or_a_consistent_estimate(offset in 0..700usize, byte: u8) {
        let mut bytes = encode_qwen3_8b_header(Q3_K);
        bytes[offset] = byte;
        if let Ok(requirements) = GgufHeader::read(&bytes[..]).and_then(|header| MemoryRequirements::from_header(&header)) {
            let estimate = FitEstimate::new(&requirements, &MemoryBudget::from_plan(&create_ps4_plan()));
            prop_assert_eq!(estimate.fits, estimate.needed_bytes <= estimate.gpu_bytes);
        }
        prop_assert!(GgufHeader::read(&bytes[..offset]).is_err());
    }
}
