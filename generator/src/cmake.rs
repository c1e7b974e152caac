//! llama.cpp's CMake flags for a CPU.

use oldiron_hardware::cpu::Cpu;

/// llama.cpp's instruction-set options, with the feature that each needs. Some default to ON, so all are set.
const GGML_OPTIONS: [(&str, &str); 14] = [
    ("SSE42", "sse4_2"),
    ("AVX", "avx"),
    ("F16C", "f16c"),
    ("FMA", "fma"),
    ("BMI2", "bmi2"),
    ("AVX2", "avx2"),
    ("AVX_VNNI", "avx_vnni"),
    ("AVX512", "avx512f"),
    ("AVX512_VBMI", "avx512vbmi"),
    ("AVX512_VNNI", "avx512_vnni"),
    ("AVX512_BF16", "avx512_bf16"),
    ("AMX_TILE", "amx_tile"),
    ("AMX_INT8", "amx_int8"),
    ("AMX_BF16", "amx_bf16"),
];

pub fn build_cmake_flags(cpu: &Cpu) -> Vec<String> {
    let disable_flags: String = cpu.disabled_extensions.iter().map(|extension| format!(" -mno-{extension}")).collect();
    let features = cpu.features();
    let mut flags = vec!["-DCMAKE_BUILD_TYPE=Release".to_owned()];
    flags.extend(
        ["C", "CXX"].map(|language| format!("-DCMAKE_{language}_FLAGS=-march={} -O3{disable_flags}", cpu.march)),
    );
    flags.extend(["-DGGML_VULKAN=ON".into(), "-DGGML_NATIVE=OFF".into()]);
    let format_option = |(option, feature): (&str, &str)| {
        format!("-DGGML_{option}={}", if features.contains(feature) { "ON" } else { "OFF" })
    };
    flags.extend(GGML_OPTIONS.map(format_option));
    flags
}
