//! The flags of llama-bench, whose parser is private to it. It reads no variables, and runs once for
//! each combination of the values that its flags list.

use std::ffi::OsString;
use std::iter::successors;

use anyhow::{Result, ensure};
use oldiron_hardware::variables::Env;

use crate::run::kernel_settings::{self, LlamaOption};
use crate::run::user_options::{BATCH, DEVICE, FLASH_ATTENTION, MODEL, OFFLINE, UBATCH, UserOptions};

/// Each combination needs a self-test.
const MAX_COMBINATIONS: usize = 1024;

const OFFLOAD_OPTIONS: [LlamaOption; 2] = [
    LlamaOption::new(DEVICE, "-dev", "--device"),
    LlamaOption::new("LLAMA_ARG_N_GPU_LAYERS", "-ngl", "--n-gpu-layers"),
];
const HUB_REPOSITORY: &str = "LLAMA_ARG_HF_REPO";
const HUB_FILE: &str = "LLAMA_ARG_HF_FILE";
const HUB_TOKEN: &str = "--hf-token";
const HUB_OPTIONS: [LlamaOption; 4] = [
    LlamaOption::new(HUB_REPOSITORY, "-hf", "--hf-repo"),
    LlamaOption::new(HUB_REPOSITORY, "-hfr", "--hf-repo"),
    LlamaOption::new(HUB_FILE, "-hff", "--hf-file"),
    LlamaOption::new(HUB_TOKEN, "-hft", "--hf-token"),
];

/// Each option's value is a comma-separated list.
pub fn parse(arguments: &[OsString]) -> UserOptions {
    let mut user_options = UserOptions::default();
    let mut remaining = arguments.iter().map(|argument| argument.to_string_lossy());
    while let Some(argument) = remaining.next() {
        let argument = argument.replace('_', "-");
        if ["-h", "--help", "--version", "--list-devices"].contains(&argument.as_str()) {
            user_options.info_flag = argument;
            break;
        }
        if argument == "--offline" {
            user_options.options.insert(OFFLINE.into(), "1".into());
        }
        let mut flags = kernel_settings::list_options().chain(OFFLOAD_OPTIONS).chain(HUB_OPTIONS);
        if let Some(flag) = flags.find(|it| argument == it.short_flag || argument == it.long_flag)
            && let Some(values) = remaining.next()
        {
            let list = user_options.options.entry(flag.variable.into()).or_default();
            list.extend([if list.is_empty() { "" } else { "," }, &values]);
        }
    }
    user_options.remote_model = user_options.get(HUB_REPOSITORY).unwrap_or_default().into();
    user_options
}

/// Returns each repository, and the flags with which llama.cpp's common parser would download its model.
pub fn list_downloads(user_options: &UserOptions) -> Vec<(&str, Vec<OsString>)> {
    let split_list = |name: &str| user_options.get(name).into_iter().flat_map(|list| list.split(','));
    let mut files = split_list(HUB_FILE);
    let create_download = |repository| {
        let mut arguments = vec!["-hf", repository, "-hff", files.next().unwrap_or_default()];
        arguments.extend(split_list(HUB_TOKEN).last().into_iter().flat_map(|token| ["-hft", token]));
        arguments.extend(user_options.get(OFFLINE).map(|_| "--offline"));
        (repository, arguments.into_iter().map(Into::into).collect())
    };
    split_list(HUB_REPOSITORY).map(create_download).collect()
}

/// Converts `variables` to the equivalent flags.
pub fn format_flags(variables: &Env) -> Vec<OsString> {
    let flags =
        kernel_settings::list_options().filter_map(|flag| Some([flag.short_flag, variables.get(flag.variable)?]));
    flags.flatten().map(Into::into).collect()
}

/// The numbers of `FIRST-LAST`, `FIRST-LAST+STEP` or `FIRST-LAST*FACTOR`.
fn expand_range(text: &str) -> Option<Vec<String>> {
    let (first, rest) = text.split_once('-')?;
    let (last, step) = rest.split_once(['+', '*']).unwrap_or((rest, "1"));
    let (last, step): (u32, u32) = (last.parse().ok()?, step.parse().ok()?);
    let next = |number: &u32| if rest.contains('*') { number.checked_mul(step) } else { number.checked_add(step) };
    let numbers = successors(first.parse().ok(), |number| next(number).filter(|next| next > number));
    Some(
        numbers
            .take_while(|number| *number <= last)
            .take(MAX_COMBINATIONS + 1)
            .map(|number| number.to_string())
            .collect(),
    )
}

fn expand_values(variable: &str, text: &str) -> Vec<String> {
    match (variable, text) {
        (BATCH | UBATCH, _) => expand_range(text).unwrap_or_else(|| vec![text.into()]),
        (FLASH_ATTENTION, "1" | "true" | "enabled") => vec!["on".into()],
        (FLASH_ATTENTION, "0" | "false" | "disabled") => vec!["off".into()],
        (FLASH_ATTENTION, "-1") => vec!["auto".into()],
        _ => vec![text.into()],
    }
}

/// The Cartesian product of the values of the options that affect kernels.
pub fn list_combinations(lists: &Env, downloaded_models: &[String]) -> Result<Vec<Env>> {
    let mut combinations = vec![Env::new()];
    for LlamaOption { variable, .. } in kernel_settings::list_options() {
        let texts = lists.get(variable).into_iter().flat_map(|list| list.split(','));
        let mut values: Vec<String> = texts.flat_map(|text| expand_values(variable, text)).collect();
        if variable == MODEL {
            values.extend_from_slice(downloaded_models);
        }
        if values.is_empty() {
            continue;
        }
        ensure!(
            combinations.len() * values.len() <= MAX_COMBINATIONS,
            "these flags make over {MAX_COMBINATIONS} combinations, and each needs a self-test: split the run"
        );
        let extend_combination = |combination: &Env, value: &String| {
            combination.clone().into_iter().chain([(variable.into(), value.clone())]).collect::<Env>()
        };
        combinations = combinations
            .iter()
            .flat_map(|combination| values.iter().map(|value| extend_combination(combination, value)))
            .collect();
    }
    Ok(combinations)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::run::user_options::GpuUsage;

    fn parse_line(line: &str) -> UserOptions {
        parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn any_gpu_in_the_device_list_requires_the_gpu() {
        assert_eq!(parse_line("-dev none --device none").get_gpu_usage(), GpuUsage::None);
        assert_eq!(parse_line("-dev Vulkan0 -dev none").get_gpu_usage(), GpuUsage::Compute);
        assert_eq!(parse_line("-dev none,Vulkan0").get_gpu_usage(), GpuUsage::Compute);
        assert_eq!(parse_line("-m --help").get_gpu_usage(), GpuUsage::Compute);
        assert_eq!(parse_line("--list_devices").get_gpu_usage(), GpuUsage::ListDevices);
    }

    #[test]
    fn lists_and_ranges_expand_to_their_cartesian_product() {
        let combinations =
            list_combinations(&parse_line("-fa 0,on -ub 2-8*2 --ubatch_size 9-10").options, &[]).unwrap();
        let labels: Vec<String> =
            combinations.iter().map(|it| format!("{}{}", it[FLASH_ATTENTION], it[UBATCH])).collect();
        assert_eq!(labels.join(" "), "off2 off4 off8 off9 off10 on2 on4 on8 on9 on10");
        assert!(list_combinations(&parse_line("-ub 1-4000000000").options, &[]).is_err());
    }

    #[test]
    fn each_repository_is_paired_with_the_file_at_its_index() {
        let user_options =
            parse_line("-hf a/b,c/d -hff one.gguf --hf_repo e/f -hff two.gguf -hft old -hft new --offline");
        let downloads = list_downloads(&user_options).into_iter().map(|(_, arguments)| arguments.join(" ".as_ref()));
        let expected = ["a/b -hff one.gguf", "c/d -hff two.gguf", "e/f -hff "];
        assert_eq!(
            Vec::from_iter(downloads),
            expected.map(|it| OsString::from(format!("-hf {it} -hft new --offline")))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_range_is_increasing_and_within_its_bounds(first in 0..40u32, last in 0..400u32, sign in "[+*]", step in 0..5u32) {
            let numbers = expand_range(&format!("{first}-{last}{sign}{step}")).unwrap();
            let numbers: Vec<u32> = numbers.iter().map(|it| it.parse().unwrap()).collect();
            prop_assert!(numbers.is_sorted_by(|a, b| a < b) && numbers.iter().all(|it| (first..=last).contains(it)));
            prop_assert_eq!(numbers.first(), (first <= last).then_some(&first));
        }
    }
}
