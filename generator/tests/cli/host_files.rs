use oldiron_hardware::detect::MESA_RELEASES;

use crate::support::{PS4_HOST_FILE, TestDirectory};

#[test]
fn spelling_variants_give_the_same_plan() {
    let directory = TestDirectory::empty();
    let expected = directory.plan(PS4_HOST_FILE).unwrap();
    let changes = [
        ("1 GiB", "1GiB"),
        ("1 GiB", "1 GB"),
        ("1 GiB", "1024 MiB"),
        ("1 GiB", "'1.0\u{a0}gb'"),
        (" ", "\u{a0}"),
        ("liverpool", "Liverpool"),
        ("btver2", "Jaguar  # the PS4's"),
        ("ubuntu-24.04", "noble"),
        ("ubuntu-24.04", "Ubuntu 24.04"),
        ("ubuntu-24.04", "Ubuntu 24.04.2 LTS"),
        ("description", "\u{feff}description"),
        ("description", "---\nenv:\nmodels:\ndescription"),
        ("\n", " \r\n"),
        ("gpu:\n  chip: liverpool\n  vram", "GPU:\n  Chip: liverpool\n  VRAM"),
        ("cpu", "run_limit: 12\nCPU"),
    ];
    for (old, new) in changes {
        assert_eq!(directory.plan(PS4_HOST_FILE.replace(old, new)).as_ref(), Ok(&expected), "{new}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{PS4_HOST_FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(directory.plan(utf16), Ok(expected));
    assert_eq!(directory.plan(format!("{PS4_HOST_FILE}models: a.gguf")).unwrap()["models"][0], "a.gguf");
}

#[test]
fn errors_name_the_line_the_cause_and_the_choices() {
    let directory = TestDirectory::empty();
    let changed = [
        ("1 GiB", "4"),
        ("1 GiB", "1,5 GB"),
        ("1 GiB", "1024 GiB"),
        ("liverpool", "liverpol"),
        ("liverpool", "Cayman"),
        ("  vram", "  vrma"),
        ("  vram", "\tvram"),
        ("userland", "userlnd"),
        ("cpu: btver2\n", ""),
        ("btver2", "btver3"),
        ("ubuntu-24.04", "bionic"),
        (PS4_HOST_FILE, ""),
        ("PS4", "PS4: mine"),
        ("cpu: ", "cpu:"),
        ("chip: ", "chip:"),
        ("vram: 1 GiB", "VRAM: 4"),
    ];
    let added = [
        "cpu: haswell",
        "CPU: haswell",
        "models:\n  a: b",
        "compiler: gcc",
        "mesa: 25.2",
        "llama-cpp: b1234",
        "llama.cpp: b1234",
        "run-limit: 0",
        "env:\n  RADV_FORCE_FAMILY: kaveri",
        "env:\n  A B: c",
        "env:\n  A: 1\n  A: 2",
        "compiler: aco\nenv:\n  RADV_DEBUG: llvm",
    ];
    let hosts = changed
        .iter()
        .map(|(old, new)| PS4_HOST_FILE.replace(old, new))
        .chain(added.iter().map(|lines| format!("{PS4_HOST_FILE}{lines}\n")));
    insta::assert_snapshot!(hosts.map(|host| directory.plan(host).unwrap_err()).collect::<Vec<_>>().join("\n"));
}

#[test]
fn unquoted_env_values_keep_their_spelling() {
    let values = ["off", "true", "null", "~", "007", "0x10", "1.50", ".inf", ""];
    let entries = String::from_iter(values.iter().enumerate().map(|(index, value)| format!("  V{index}: {value}\n")));
    let plan = TestDirectory::empty().plan(format!("{PS4_HOST_FILE}env:\n{entries}")).unwrap();
    for (index, value) in values.into_iter().enumerate() {
        assert_eq!(plan["env"][format!("V{index}")], value);
    }
}

#[test]
fn errors_in_nested_values_name_the_key_and_its_line() {
    let cases = [
        ("  chip: liverpool\n  vram: 1 GiB", "  - chip: liverpool\n    vram: 1", "mine.yaml:4: `1` is ambiguous"),
        ("  vram: 1 GiB\n", "", "mine.yaml:3: gpu: missing key `vram`"),
        ("1 GiB", "1 GiB\n  VRAM: 2 GiB", "mine.yaml:5: `vram` is set twice"),
        ("btver2", "[btver2]", "mine.yaml:5: cpu: expected string"),
        (PS4_HOST_FILE, "liverpool", "mine.yaml:1: expected keys such as `gpu`"),
    ];
    for (old, new, expected_message) in cases {
        let error = TestDirectory::empty().plan(PS4_HOST_FILE.replace(old, new)).unwrap_err();
        assert!(error.contains(expected_message), "{error}");
    }
}

#[test]
fn oversized_input_is_rejected_before_parsing() {
    let directory = TestDirectory::empty();
    let error = |extra_lines: String| directory.plan(PS4_HOST_FILE.to_owned() + &extra_lines).unwrap_err();
    assert!(error("#".repeat(1_000_000)).contains("over 1 MB"));
    assert!(error(format!("models: {}", "[".repeat(900_000))).contains("opening brackets"));
    assert!(error(format!("models: [&a {}{}]", "x".repeat(90_000), ", *a".repeat(200_000))).contains("aliases"));
}

#[test]
fn an_unknown_distribution_suggests_other() {
    let plan_with = |name: &str| TestDirectory::empty().plan(PS4_HOST_FILE.replace("ubuntu-24.04", name));
    for name in ["bazzite", "linuxmint-22", "Linux Mint 21.3", "Rocky 9.4"] {
        plan_with(name).unwrap();
    }
    assert!(plan_with("hiveos").unwrap_err().contains("Write `other`"));
    assert!(plan_with("Alpine 3.20").unwrap_err().contains("has musl"));
    assert!(plan_with("centos-7").unwrap_err().contains("glibc 2.17"));
}

#[test]
fn a_secret_is_rejected_and_redacted() {
    let plan_with = |variable: &str| TestDirectory::empty().plan(format!("{PS4_HOST_FILE}env:\n  {variable}\n"));
    let secrets = [
        "HF_TOKEN: s3cret",
        "LLAMA_API_KEY: s3cret",
        "my_apikey: s3cret",
        "PGPASSWORD: s3cret",
        "https_proxy: http://me:s3cret@proxy:3128",
        "MODEL: https://example.org/m.gguf?token=s3cret",
        "X: hf_s3cretS3cretS3cretS3cret",
        "HEADER: Bearer s3cret",
    ];
    for variable in secrets {
        let error = plan_with(variable).unwrap_err();
        assert!(error.contains("every user can read") && !error.contains("s3cret"), "{error}");
    }
    for variable in ["LLAMA_ARG_API_KEY_FILE: /etc/key", "LLAMA_ARG_IMAGE_MAX_TOKENS: 9", "P: http://proxy:3128/a@b"] {
        plan_with(variable).unwrap();
    }
}

#[test]
fn detect_selects_a_locked_mesa_that_supports_the_kernel() {
    let directory = TestDirectory::empty();
    directory.write("sys/class/drm/card0/device/uevent", "DRIVER=amdgpu\nPCI_ID=1002:9920\n");
    for mesa in MESA_RELEASES.iter() {
        directory.write("proc/sys/kernel/osrelease", format!("{}.1-ps4\n", mesa.kernel));
        let host =
            directory.run_oldiron(&["detect", "--root=.", "--vram=1GiB", "--cpu=jaguar", "--userland=arch"]).unwrap();
        let plan = directory.plan(host).unwrap();
        assert_eq!([&plan["versions"]["mesa"], &plan["kernel"]["minimum"]], [&mesa.version.0, &mesa.kernel.0]);
    }
}
