//! Detects CPU features with CPUID, because under an emulator /proc/cpuinfo describes the host's CPU.

use oldiron_formats::plan::RunPlan;
use oldiron_hardware::failure::{Cause, Failure};

/// None for a feature that this file does not know.
fn has_feature(feature: &str) -> Option<bool> {
    macro_rules! detect {
        ($($cpuinfo:literal => $rust:tt),* $(,)?) => {
            match feature {
                $($cpuinfo => Some(std::arch::is_x86_feature_detected!($rust)),)*
                _ => None,
            }
        };
    }
    detect! {
        "pni" => "sse3", "ssse3" => "ssse3", "sse4_1" => "sse4.1", "sse4_2" => "sse4.2",
        "popcnt" => "popcnt", "abm" => "lzcnt", "movbe" => "movbe", "adx" => "adx",
        "bmi1" => "bmi1", "bmi2" => "bmi2", "avx" => "avx", "avx2" => "avx2", "f16c" => "f16c",
        "fma" => "fma", "gfni" => "gfni", "avx_vnni" => "avxvnni", "avx512f" => "avx512f",
        "avx512bw" => "avx512bw", "avx512cd" => "avx512cd", "avx512dq" => "avx512dq",
        "avx512vl" => "avx512vl", "avx512ifma" => "avx512ifma", "avx512vbmi" => "avx512vbmi",
        "avx512_vbmi2" => "avx512vbmi2", "avx512_vnni" => "avx512vnni", "avx512_bf16" => "avx512bf16",
        "avx512_bitalg" => "avx512bitalg", "avx512_vpopcntdq" => "avx512vpopcntdq",
    }
}

pub fn check_features(plan: &RunPlan) -> Result<(), Failure> {
    let missing_features: Vec<&str> =
        plan.cpu.features.iter().map(String::as_str).filter(|it| has_feature(it) != Some(true)).collect();
    if missing_features.is_empty() {
        return Ok(());
    }
    Err(Failure::new(
        Cause::IllegalInstruction,
        format!(
            "this bundle was built for a {} CPU, and this one lacks {}",
            plan.cpu.march,
            missing_features.join(", ")
        ),
    ))
}

#[test]
fn every_feature_of_the_catalog_is_detectable() {
    for feature in oldiron_hardware::cpu::CPUS.iter().flat_map(|cpu| cpu.features()) {
        assert!(has_feature(&feature).is_some(), "{feature}");
    }
}
