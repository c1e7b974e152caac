//! The options that name a model's files. The mock hub is the directory `hub`, which holds `NAME.gguf`,
//! `mmproj-NAME.gguf` for a model that has a projector, and `NAME.ini` for a preset.

use std::fs;
use std::path::Path;

use oldiron_protocol::report::{DownloadReport, ExtraFile};

use crate::settings::get_flag_value;

pub fn get_remote_model(arguments: &[String]) -> &str {
    ["-hf", "-dr", "-mu"]
        .iter()
        .find_map(|flag| get_flag_value(arguments, flag).filter(|name| !name.is_empty()))
        .unwrap_or("")
}

/// The shards, adapters and control vectors, of which each flag may be repeated and takes a list.
pub fn list_extra_files(arguments: &[String]) -> Vec<ExtraFile> {
    let mut files = Vec::new();
    for pair in arguments.windows(2) {
        let option = pair[0].trim_start_matches('-').trim_end_matches("-scaled");
        for item in pair[1].split(',').filter(|_| ["shard", "lora", "control-vector"].contains(&option)) {
            let (path, scale) = item.split_once(':').unwrap_or((item, "1"));
            files.push(ExtraFile { option: option.into(), path: path.into(), scale: Some(scale.parse().unwrap()) });
        }
    }
    files
}

/// Implements `probe-settings --download RESULT_FILE EXAMPLE ARGUMENT...`.
pub fn download_models(result_file: &str, arguments: &[String]) {
    let find_file = |name: &str| Some(format!("hub/{name}")).filter(|path| Path::new(path).exists());
    let name = get_remote_model(arguments);
    let model = if name.is_empty() {
        get_flag_value(arguments, "-m").map(Into::into)
    } else {
        find_file(&format!("{name}.gguf"))
    };
    let is_preset = find_file(&format!("{name}.ini")).is_some();
    let result = DownloadReport {
        model,
        draft: get_flag_value(arguments, "-hfd").and_then(|name| find_file(&format!("{name}.gguf"))),
        projector: find_file(&format!("mmproj-{name}.gguf")),
        is_preset,
        resolves_offline: !is_preset && find_file("ambiguous").is_none(),
    };
    println!("Downloading {name}");
    fs::write(result_file, serde_json::to_string(&result).unwrap()).unwrap();
}
