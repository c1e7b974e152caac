//! Implements the engine's protocol and computes nothing. Tests control it through `oldiron_tests::mock`.

mod call;
mod config;
mod model_files;
mod server;
mod settings;

use std::env;
use std::process::exit;
use std::sync::LazyLock;

use oldiron_protocol::report::{Case, Device, DevicesReport, LogitsReport, Rows, TextReport};
use oldiron_protocol::{ContextParams, Event};
use oldiron_tests::contract::MISSING_MODEL;
use oldiron_tests::mock::Action;
use serde_json::{Value, json};

use crate::call::Call;
use crate::config::{CONFIG, record_event, send_event};

const CACHE_TYPES: [&str; 9] = ["f32", "f16", "bf16", "q8_0", "q4_0", "q4_1", "iq4_nl", "q5_0", "q5_1"];

fn probe_devices() -> DevicesReport {
    let driver = env::var("VK_DRIVER_FILES").unwrap();
    let library = driver
        .replace("lvp_icd.x86_64.json", "libvulkan_lvp.so")
        .replace("radeon_icd.x86_64.json", "libvulkan_radeon.so");
    let compiler = if env::var("RADV_DEBUG").unwrap_or_default().contains("llvm") { " (LLVM 20.1.8)" } else { "" };
    let describe =
        |family: &String| Device { name: format!("Mock ({family}{compiler})"), id: 0, family: family.clone() };
    let libraries = vec![oldiron_protocol::Path(library.into())];
    DevicesReport { devices: CONFIG.gpu_families.iter().map(describe).collect(), libraries }
}

fn compute_rows(call: &Call, name: &str) -> Rows {
    let error = call.actions.iter().find_map(|action| match action {
        Action::Miscompute { case, error } if case == name => Some(*error),
        _ => None,
    });
    vec![[1.0, -2.0, 3.0].map(|value| Some(value * (1.0 + error.unwrap_or(0.0)))).into()]
}

fn probe_logits(call: &Call) -> LogitsReport {
    let ContextParams { cache_type_k, cache_type_v, .. } = &CONFIG.context_params;
    if let Some(name) = [cache_type_k, cache_type_v].into_iter().find(|name| !CACHE_TYPES.contains(&name.as_str())) {
        eprintln!("`{name}` is not a KV cache type");
        exit(1);
    }
    record_event(&Event::CacheHit);
    let cases = ["one token", "batch", "q4_K, 3 columns"]
        .map(|name| Case { name: name.into(), rows: compute_rows(call, name) });
    LogitsReport { layers: 3, offloaded: 3, cases: cases.into() }
}

fn probe_text(call: &Call, model: &str) -> TextReport {
    if model.ends_with("embedding.gguf") {
        return TextReport::Embedding { rows: compute_rows(call, "embedding") };
    }
    TextReport::Text { text: " Paris".into(), tokens: vec![7], logit_gaps: vec![Some(0.0)] }
}

fn run_bench(call: &Call, arguments: &[String]) -> Value {
    let speed = call
        .actions
        .iter()
        .rev()
        .find_map(|action| if let Action::Speed(speed) = action { Some(*speed) } else { None });
    let generates = settings::get_flag_value(arguments, "-n") != Some("0");
    let row = |generated| json!({ "n_gen": generated, "avg_ts": speed.unwrap_or(10.0), "model_size": 1_000_000 });
    (0..=u32::from(generates)).map(row).collect()
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    LazyLock::force(&CONFIG);
    let call = Call::record(&arguments);
    let output = match arguments[0].as_str() {
        "probe-settings" if arguments[1] == "--download" => {
            return model_files::download_models(&arguments[2], &arguments[4..]);
        }
        "probe-settings" => json!(settings::probe_settings(&arguments[2..])),
        "probe-devices" => json!(probe_devices()),
        "probe-logits" => json!(probe_logits(&call)),
        "probe-text" => json!(probe_text(&call, &arguments[1])),
        "llama-bench" => run_bench(&call, &arguments),
        "llama-server" if settings::get_flag_value(&arguments, "--port").is_some() => return server::serve(&arguments),
        "llama-completion" if settings::get_flag_value(&arguments, "-m") == Some(MISSING_MODEL) => {
            send_event(&Event::Exited { status: 1 });
            exit(1)
        }
        _ => json!(arguments),
    };
    println!("{}", call.get_output_override().unwrap_or(&output.to_string()));
}
