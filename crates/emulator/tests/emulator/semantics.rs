//! Every supported instruction has a test case, either in `semantics.txt` or generated here for its family.

use std::collections::BTreeSet;

use half::f16;
use oldiron_emulator::generation::Generation;
use oldiron_emulator::is_supported;
use oldiron_emulator::isa::{OPCODES, decode};

use crate::assembler::{GENERATIONS, assemble_each};
use crate::decoder;
use crate::test_gpu::{DATA_OFFSET, TestGpu, create_chip};

/// The registers that a case stores, in order, from byte 2,048 of the data.
const RESULTS: [&str; 6] = ["v0", "v1", "s10", "s11", "vcc", "scc"];

#[derive(Debug)]
struct Case {
    text: String,
    body: Vec<String>,
    lines: Vec<String>,
    expected: Vec<(usize, u32)>,
}

fn parse_value(text: &str) -> u64 {
    if let Some((low, high)) = text.split_once(':') {
        return parse_value(low) | parse_value(high) << 16;
    }
    match (text.trim_end_matches('L'), text.strip_suffix('h')) {
        (_, Some(half)) => f16::from_f32(half.parse().unwrap()).to_bits().into(),
        (hex, _) if hex.starts_with("0x") => u64::from_str_radix(&hex[2..], 16).unwrap(),
        (float, _) if float.contains('.') => float.parse::<f32>().unwrap().to_bits().into(),
        (integer, _) => integer.parse::<i64>().unwrap() as u64,
    }
}

fn format_register(file: &str, number: usize, value: &str) -> String {
    if value.ends_with('L') { format!("{file}[{number}:{}]", number + 1) } else { format!("{file}{number}") }
}

fn build_case(code: &str, inputs: &str, results: &str) -> Case {
    let find_named = |values: &'_ str, name: &str| {
        values
            .split_whitespace()
            .find_map(|item| item.strip_prefix(name)?.strip_prefix('=').map(|item| parse_value(item) as u32))
    };
    let list_positional = |values: &'_ str| {
        Vec::from_iter(values.split_whitespace().filter(|item| !item.contains('=')).map(String::from))
    };
    let (sources, result) = (list_positional(inputs), list_positional(results).pop());
    let is_scalar = code.split(';').all(|line| line.trim().starts_with("s_") || line.contains("wbinv"));
    let (file, first) = if is_scalar { ("s", 10) } else { ("v", 0) };
    let mut body = Vec::from_iter(code.split(';').map(|line| line.trim().to_owned()));
    if !code.contains(' ') {
        let operands =
            result.iter().chain(&sources).enumerate().map(|(n, item)| format_register(file, first + 2 * n, item));
        body = vec![format!("{code} {}", Vec::from_iter(operands).join(", "))];
    }

    let get_input = |name| find_named(inputs, name).unwrap_or(0);
    let mut setup = "s_mov_b32 m0, -1; v_mov_b32 v30, v0; v_mov_b32 v1, 0; s_mov_b32 s11, 0".to_owned();
    for (n, source) in sources.iter().enumerate() {
        for (index, half) in [(2 + 2 * n, parse_value(source) as u32), (3 + 2 * n, (parse_value(source) >> 32) as u32)]
        {
            setup += &format!("; v_mov_b32 v{index}, {half}; s_mov_b32 s{}, {half}", index + 10);
        }
    }
    setup += &format!("; v_mov_b32 v0, {}; s_mov_b32 s10, {}", get_input("v0"), get_input("s10"));
    setup += &format!(
        "; s_mov_b32 vcc_lo, {0}; s_mov_b32 vcc_hi, {0}; s_cmp_eq_u32 1, {1}",
        get_input("vcc"),
        get_input("scc")
    );
    let store = "s_cselect_b32 s20, 1, 0; v_mov_b32 v2, s10; v_mov_b32 v3, s11; v_mov_b32 v4, vcc_lo; v_mov_b32 v5, s20; \
        buffer_store_dwordx4 v[0:3], off, s[0:3], 0 offset:2048; \
        buffer_store_dwordx2 v[4:5], off, s[0:3], 0 offset:2064; s_endpgm";
    let lines =
        setup.split(';').map(String::from).chain(body.clone()).chain(store.split(';').map(String::from)).collect();

    let mut expected =
        Vec::from_iter(RESULTS.iter().enumerate().filter_map(|(n, name)| Some((n, find_named(results, name)?))));
    if let Some(result) = result {
        let index = if is_scalar { 2 } else { 0 };
        expected.push((index, parse_value(&result) as u32));
        expected.extend(result.ends_with('L').then_some((index + 1, (parse_value(&result) >> 32) as u32)));
    }
    Case { text: format!("{code} | {inputs} | {results}"), body, lines, expected }
}

fn parse_case_file() -> Vec<Case> {
    let mut cases = Vec::new();
    for line in include_str!("semantics.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [code, inputs, results] = Vec::from_iter(line.split('|').map(str::trim))[..] else { panic!("{line}") };
        let (names, rest) = code.split_at(code.find(' ').unwrap_or(code.len()));
        cases.extend(names.split(',').map(|name| build_case(&format!("{name}{rest}"), inputs, results)));
    }
    cases
}

fn generate_comparison_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for name in BTreeSet::from_iter(OPCODES.iter().map(|opcode| opcode.name)) {
        let [unit, "cmp" | "cmpx" | "cmpk", compare_op, kind] = Vec::from_iter(name.split('_'))[..] else { continue };
        // `small` is less than `large` only if the operands are read as the correct type.
        let (small, large, nan) = match kind {
            "f32" => ("-2.0", "-1.0", Some("0x7fc00000")),
            "f16" => ("-2.0h", "-1.0h", Some("0x7e00")),
            "i16" => ("0xffff", "1", None),
            "u16" => ("0x10001", "0x8000", None),
            "i32" => ("-1", "1", None),
            "u32" if name.contains("cmpk") => ("1", "0x8000", None),
            "u32" => ("1", "-1", None),
            "i64" => ("-4294967296L", "0L", None),
            "u64" => ("1L", "-4294967295L", None),
            _ => continue,
        };
        // The result for less, equal, greater and unordered.
        let truth_table = match compare_op {
            "f" => "0000",
            "lt" => "1000",
            "eq" => "0100",
            "le" => "1100",
            "gt" => "0010",
            "lg" | "ne" => "1010",
            "ge" => "0110",
            "o" => "1110",
            "u" => "0001",
            "nge" => "1001",
            "nlg" => "0101",
            "ngt" => "1101",
            "nle" => "0011",
            "neq" => "1011",
            "nlt" => "0111",
            "t" | "tru" => "1111",
            _ => continue,
        };
        let pairs = [(small, large), (small, small), (large, small)].into_iter().chain(nan.map(|nan| (small, nan)));
        for ((a, b), truth) in pairs.zip(truth_table.chars()) {
            let (code, results) = match (unit, name.contains("cmpk")) {
                ("s", true) => (format!("{name} s12, {}", parse_value(b) as u16), format!("scc={truth}")),
                ("s", _) => (
                    format!("{name} {}, {}", format_register("s", 12, a), format_register("s", 14, b)),
                    format!("scc={truth}"),
                ),
                _ => (
                    format!(
                        "{name} vcc, {}, {}; s_mov_b32 s10, exec_lo; s_mov_b64 exec, -1",
                        format_register("v", 2, a),
                        format_register("v", 4, b)
                    ),
                    format!("vcc=-{truth} s10=-{}", if name.contains("cmpx") { truth } else { '1' }),
                ),
            };
            cases.push(build_case(&code, &format!("{a} {b}"), &results));
        }
    }
    cases
}

fn generate_bitwise_cases() -> Vec<Case> {
    let results = [
        ("and", 8),
        ("or", 14),
        ("xor", 6),
        ("andn1", 2),
        ("andn2", 4),
        ("orn1", -5),
        ("orn2", -3),
        ("nand", -9),
        ("nor", -15),
        ("xnor", -7),
    ];
    let mut cases = Vec::new();
    for (name, result) in results {
        if !name.ends_with("n1") {
            cases.push(build_case(&format!("s_{name}_b32"), "12 10", &format!("{result} scc=1")));
            cases.push(build_case(&format!("s_{name}_b64"), "12L 10L", &format!("{result}L scc=1")));
        }
        let code = format!(
            "s_mov_b64 exec, 10; s_{name}_saveexec_b64 vcc, s[12:13]; s_mov_b64 s[10:11], exec; s_mov_b64 exec, -1"
        );
        cases.push(build_case(&code, "12L", &format!("{result}L vcc=10 scc=1")));
    }
    cases
}

/// Each size of load and store, at byte 16, for buffers, flat addresses and the LDS.
fn generate_memory_cases() -> Vec<Case> {
    let address = "s_add_u32 s8, s4, 16; v_mov_b32 v20, s8; v_mov_b32 v21, s5; v_mov_b32 v22, 16";
    let to_lds = "buffer_load_dwordx4 v[8:11], v22, s[0:3], 0 offen; ds_write2_b64 v22, v[8:9], v[10:11] offset1:1";
    let mut cases = Vec::new();
    let loads = [
        ("ubyte", "u8", "v0", "0x90"),
        ("sbyte", "i8", "v0", "0xffffff90"),
        ("ushort", "u16", "v0", "0x9190"),
        ("sshort", "i16", "v0", "0xffff9190"),
        ("dword", "b32", "v0", "0x93929190"),
        ("dwordx2", "b64", "v[0:1]", "0x9796959493929190L"),
        ("dwordx3", "b96", "v[13:15]", "0x9b9a9998"),
        ("dwordx4", "b128", "v[12:15]", "0x9f9e9d9c"),
        ("ubyte_d16", "u8_d16", "v0", "0x90:2"),
        ("sbyte_d16", "i8_d16", "v0", "0xff90:2"),
        ("short_d16", "u16_d16", "v0", "0x9190:2"),
        ("ubyte_d16_hi", "u8_d16_hi", "v0", "1:0x90"),
        ("sbyte_d16_hi", "i8_d16_hi", "v0", "1:0xff90"),
        ("short_d16_hi", "u16_d16_hi", "v0", "1:0x9190"),
    ];
    for (size, lds_size, destination, result) in loads {
        let last = if destination.contains("15") { "; v_mov_b32 v0, v15" } else { "" };
        let variants = [
            format!("buffer_load_{size} {destination}, v22, s[0:3], 0 offen"),
            format!("flat_load_{size} {destination}, v[20:21]"),
            format!("{to_lds}; ds_read_{lds_size} {destination}, v22"),
        ];
        cases.extend(variants.map(|load| build_case(&format!("{address}; {load}{last}"), "v0=1:2", result)));
    }
    let stores = [
        ("byte", "b8", "v2", 0, "0x9796959493929101L"),
        ("short", "b16", "v2", 0, "0x9796959493920201L"),
        ("byte_d16_hi", "b8_d16_hi", "v2", 0, "0x9796959493929103L"),
        ("short_d16_hi", "b16_d16_hi", "v2", 0, "0x9796959493920403L"),
        ("dword", "b32", "v2", 0, "0x9796959404030201L"),
        ("dwordx2", "b64", "v[2:3]", 0, "0x504030201L"),
        ("dwordx3", "b96", "v[2:4]", 8, "0x9f9e9d9c00000006L"),
        ("dwordx4", "b128", "v[2:5]", 8, "6L"),
    ];
    let read_back = |index| format!("buffer_load_dwordx2 v[0:1], v22, s[0:3], 0 offen offset:{index}");
    for (size, lds_size, source, index, result) in stores {
        let variants = [
            format!("buffer_store_{size} {source}, v22, s[0:3], 0 offen; {}", read_back(index)),
            format!("flat_store_{size} v[20:21], {source}; {}", read_back(index)),
            format!("{to_lds}; ds_write_{lds_size} v22, {source}; ds_read_b64 v[0:1], v22 offset:{index}"),
        ];
        cases.extend(variants.map(|store| build_case(&format!("{address}; {store}"), "0x504030201L 6L", result)));
    }

    // One lane applies the operand 3 to the value -6. The result's low half is the returned old value.
    let atomics = [
        ("add", "add_u32", -3),
        ("sub", "sub_u32", -9),
        ("umin", "min_u32", 3),
        ("umax", "max_u32", -6),
        ("smin", "min_i32", -6),
        ("smax", "max_i32", 3),
        ("and", "and_b32", 2),
        ("or", "or_b32", -5),
        ("xor", "xor_b32", -7),
        ("swap", "wrxchg_b32", 3),
        ("cmpswap", "cmpst_b32", 3),
    ];
    let start =
        format!("{address}; s_lshl_b64 exec, 1, 63; buffer_store_dword v3, v22, s[0:3], 0 offen; ds_write_b32 v22, v3");
    for (name, lds_name, new) in atomics {
        let (data, lds_data) = if name == "cmpswap" { ("v[2:3]", "v3, v2") } else { ("v2", "v2") };
        let (stem, kind) = lds_name.split_once('_').unwrap();
        let read_back = "buffer_load_dword v1, v22, s[0:3], 0 offen";
        let mut variants = vec![
            format!("buffer_atomic_{name} {data}, v22, s[0:3], 0 offen glc; v_mov_b32 v0, v2; {read_back}"),
            format!("flat_atomic_{name} v0, v[20:21], {data} glc; {read_back}"),
            format!("ds_{stem}_rtn_{kind} v0, v22, {lds_data}; ds_read_b32 v1, v22"),
        ];
        variants.extend(
            (name != "swap").then(|| format!("v_mov_b32 v0, v3; ds_{lds_name} v22, {lds_data}; ds_read_b32 v1, v22")),
        );
        let result = format!("{}L", (new << 32) + i64::from(-6i32 as u32));
        cases.extend(
            variants.iter().map(|variant| build_case(&format!("{start}; {variant}"), "0xfffffffa00000003L", &result)),
        );
    }
    let floats = "s_lshl_b64 exec, 1, 63; ds_write_b32 v1, v2; ds_add_f32 v1, v4; ds_add_rtn_f32 v0, v1, v4";
    cases.push(build_case(floats, "1.0 2.0", "3.0"));
    cases
}

fn has_opcode(line: &str, generation: Generation) -> bool {
    let name = line.split(' ').next().unwrap().trim_end_matches("_sdwa").trim_end_matches("_dpp");
    let name = name.replace("global_", "flat_").replace("scratch_", "flat_");
    OPCODES.iter().any(|opcode| opcode.name == name && opcode.get_number(generation).is_some())
}

#[test]
fn every_supported_instruction_matches_its_test_case() {
    let cases = Vec::from_iter(
        [parse_case_file(), generate_comparison_cases(), generate_bitwise_cases(), generate_memory_cases()]
            .into_iter()
            .flatten(),
    );
    let (mut ran, mut tested, mut supported) = (vec![false; cases.len()], BTreeSet::new(), BTreeSet::new());
    let mut failures = Vec::new();
    for generation in GENERATIONS {
        let known = decoder::assemble_all_opcodes(generation)
            .into_iter()
            .filter(|item| is_supported(item, &create_chip(generation)));
        supported.extend(known.map(|decoded| decoded.opcode.name));
        let lines = Vec::from_iter(cases.iter().flat_map(|case| case.lines.clone()));
        let mut encoded = assemble_each(generation, &lines).into_iter();
        for (case, ran) in cases.iter().zip(&mut ran) {
            let code: Option<Vec<_>> = Vec::from_iter(encoded.by_ref().take(case.lines.len())).into_iter().collect();
            let Some(code) = code.filter(|_| case.body.iter().all(|line| has_opcode(line, generation))) else {
                continue;
            };
            let mut gpu = TestGpu::new(generation);
            for (word, first) in gpu.words[DATA_OFFSET..].iter_mut().zip((0x80u32..).step_by(4)) {
                *word = u32::from_le_bytes([0, 1, 2, 3].map(|byte| (first + byte) as u8));
            }
            let packets = gpu.build_dispatch_from_code(&code.concat());
            let result = gpu.submit(&packets);
            let results = &gpu.get_data()[512..][..RESULTS.len()];
            if result.is_err() || case.expected.iter().any(|(index, value)| results[*index] != *value) {
                failures.push(format!("{generation:?}: {}: {result:?}, {RESULTS:?} are {results:x?}", case.text));
            }
            tested.extend(code.iter().map(|words| decode(generation, words).unwrap().opcode.name));
            *ran = true;
        }
    }
    failures.extend(cases.iter().zip(ran).filter(|(_, ran)| !ran).map(|(case, _)| format!("never ran: {}", case.text)));
    failures.extend(supported.difference(&tested).map(|name| format!("no case: {name}")));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
