//! A few of llama.cpp's options. The tests of real bundles cover its real parser.

use std::collections::BTreeMap;
use std::process::exit;
use std::{env, fs};

use oldiron_protocol::report::SettingsReport;

use crate::model_files;

/// An option's short flag, its long one, and its name in the report.
const OPTIONS: [[&str; 3]; 20] = [
    ["-m", "--model", "LLAMA_ARG_MODEL"],
    ["-md", "--model-draft", "LLAMA_ARG_SPEC_DRAFT_MODEL"],
    ["-c", "--ctx-size", "LLAMA_ARG_CTX_SIZE"],
    ["-b", "--batch-size", "LLAMA_ARG_BATCH"],
    ["-ub", "--ubatch-size", "LLAMA_ARG_UBATCH"],
    ["-fa", "--flash-attn", "LLAMA_ARG_FLASH_ATTN"],
    ["-ctk", "--cache-type-k", "LLAMA_ARG_CACHE_TYPE_K"],
    ["-ctv", "--cache-type-v", "LLAMA_ARG_CACHE_TYPE_V"],
    ["-dev", "--device", "LLAMA_ARG_DEVICE"],
    ["-devd", "--device-draft", "--spec-draft-device"],
    ["-ngl", "--n-gpu-layers", "LLAMA_ARG_N_GPU_LAYERS"],
    ["--server-base", "--server-base", "--server-base"],
    ["--temp", "--temperature", "--temperature"],
    ["-s", "--seed", "--seed"],
    ["--host", "--host", "LLAMA_ARG_HOST"],
    ["--port", "--port", "LLAMA_ARG_PORT"],
    ["-hf", "--hf-repo", "LLAMA_ARG_HF_REPO"],
    ["-mm", "--mmproj", "LLAMA_ARG_MMPROJ"],
    ["--lora", "--lora", "--lora"],
    ["--lora-scaled", "--lora-scaled", "--lora-scaled"],
];

pub fn get_flag_value<'a>(arguments: &'a [String], flag: &str) -> Option<&'a str> {
    arguments.windows(2).rfind(|pair| pair[0] == flag).map(|pair| pair[1].as_str())
}

fn find_option_name(flag: &str) -> Option<&'static str> {
    OPTIONS.into_iter().find_map(|[short, long, name]| (flag == short || flag == long).then_some(name))
}

pub fn probe_settings(arguments: &[String]) -> SettingsReport {
    if arguments.iter().any(|word| word == "--mistyped") {
        eprintln!("invalid argument: --mistyped");
        exit(1);
    }
    let config = env::var("XDG_CONFIG_HOME").map(|directory| fs::read_to_string(directory + "/llama.cpp/config.ini"));
    let config = config.ok().and_then(Result::ok).unwrap_or_default();
    let mut options = BTreeMap::new();
    for (key, value) in config.lines().filter_map(|line| line.split_once(" = ")) {
        options.extend(find_option_name(&format!("--{key}")).map(|name| (name.to_owned(), value.to_owned())));
    }
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    options.extend(variables.filter(|(name, _)| name.starts_with("LLAMA_ARG_")));
    options.extend(arguments.windows(2).filter_map(|pair| Some((find_option_name(&pair[0])?.into(), pair[1].clone()))));
    options.extend(arguments.contains(&"--offline".into()).then(|| ("LLAMA_ARG_OFFLINE".into(), "1".into())));
    let info_flag = arguments.iter().find(|word| ["--help", "--version", "--list-devices"].contains(&word.as_str()));
    SettingsReport {
        options,
        info_flag: info_flag.cloned().unwrap_or_default(),
        remote_model: model_files::get_remote_model(arguments).into(),
        remote_draft: get_flag_value(arguments, "-hfd").unwrap_or_default().into(),
        remote_projector: String::new(),
        extra_files: model_files::list_extra_files(arguments),
    }
}
