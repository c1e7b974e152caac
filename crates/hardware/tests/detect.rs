use std::fs;

use oldiron_hardware::detect::Detect;
use oldiron_hardware::failure::Cause;
use oldiron_hardware::machine::{Card, list_cards};
use tempfile::TempDir;

const JAGUAR: &str = "sse2 pni ssse3 sse4_1 sse4_2 sse4a popcnt avx f16c bmi1 abm movbe aes";

struct MockMachine(TempDir);

impl MockMachine {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).with_cpu("AuthenticAMD", 22, JAGUAR).with_file("etc/os-release", "ID=arch\n")
    }

    fn with_file(self, name: &str, contents: &str) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    fn with_cpu(self, vendor: &str, family: u32, flags: &str) -> Self {
        let info = format!(
            "vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel name\t: DG1501SML87LB\nflags\t\t: lm {flags}\n"
        );
        self.with_file("proc/cpuinfo", &info)
    }

    fn with_card(self, name: &str, id: &str, driver: &str, vram_mib: Option<u64>) -> Self {
        let device = format!("sys/class/drm/{name}/device");
        let machine =
            self.with_file(&format!("{device}/uevent"), &format!("DRIVER={driver}\nPCI_CLASS=30000\nPCI_ID={id}\n"));
        match vram_mib {
            Some(size) => machine.with_file(&format!("{device}/mem_info_vram_total"), &format!("{}\n", size << 20)),
            None => machine,
        }
    }

    fn detect(&self, card: Option<&str>, vram: Option<&str>) -> String {
        let (card, vram) = (card.map(Into::into), vram.map(Into::into));
        let detect = Detect { root: self.0.path().into(), card, vram, cpu: None, userland: None };
        detect.generate_host_file().unwrap_or_else(|error| format!("error: {error:#}"))
    }
}

#[test]
fn detects_a_ps4() {
    assert_eq!(
        MockMachine::new().with_card("card0", "1002:9923", "amdgpu", Some(1024)).detect(None, None),
        "description: PlayStation 4 and PS4 Slim\ngpu:\n  chip: liverpool\n  vram: 1 GiB\ncpu: btver2\nuserland: arch\n"
    );
}

#[test]
fn lists_all_gpus_with_discrete_ones_first() {
    let machine = MockMachine::new()
        .with_card("card0", "8086:0162", "i915", None)
        .with_card("card1", "1002:15DD", "amdgpu", Some(2048))
        .with_card("card2", "1002:687F", "amdgpu", Some(8176))
        .with_card("card2-DP-1", "1002:687F", "amdgpu", None);
    let host = machine.detect(None, None);
    assert!(host.contains("gpu:\n  - chip: vega10\n    vram: 8 GiB\n  - chip: raven\n    vram: 2 GiB\n"), "{host}");
    assert!(machine.detect(Some("card1"), None).contains("chip: raven\n"));
    assert!(machine.detect(Some("card7"), None).contains("choices: card1, card2"));
}

fn format_meminfo(total_gib: u64) -> String {
    let other_fields = "MemFree Buffers Cached SwapCached Active Inactive SwapTotal SwapFree Dirty Writeback Mapped Slab \
        Committed_AS VmallocTotal VmallocUsed VmallocChunk";
    let other_lines = String::from_iter(other_fields.split(' ').map(|field| format!("{field}: 0 kB\n")));
    format!("MemTotal:  {} kB\n{other_lines}", total_gib << 20)
}

#[test]
fn gtt_is_the_minimum_of_the_amdgpu_ttm_and_ram_limits() {
    let detect_gtt = |pages_limit: u64, memory_gib: u64| {
        let machine = MockMachine::new()
            .with_card("card0", "1002:13FE", "amdgpu", Some(512))
            .with_file("sys/class/drm/card0/device/mem_info_gtt_total", &format!("{}\n", 14u64 << 30))
            .with_file("sys/module/ttm/parameters/pages_limit", &format!("{pages_limit}\n"))
            .with_file("proc/meminfo", &format_meminfo(memory_gib));
        machine.detect(None, None).lines().find_map(|line| line.strip_prefix("  gtt: ").map(String::from)).unwrap()
    };
    assert_eq!([detect_gtt(0, 32), detect_gtt(7 << 18, 16), detect_gtt(15 << 18, 12)], ["14 GiB", "7 GiB", "11 GiB"]);
}

#[test]
fn the_radeon_module_gets_a_remediation() {
    let detect_with_radeon = |id| MockMachine::new().with_card("card0", id, "radeon", None).detect(None, Some("2GB"));
    assert!(detect_with_radeon("1002:6818").contains("radeon.si_support=0 amdgpu.si_support=1"));
    assert!(detect_with_radeon("1002:67B0").contains("radeon.cik_support=0 amdgpu.cik_support=1"));
    assert!(detect_with_radeon("1002:6718").contains("error: 1002:6718 is a TeraScale GPU"));
}

#[test]
fn the_cpu_is_identified_by_its_flags() {
    let detect_march = |vendor, family, flags: &str| {
        let host = MockMachine::new()
            .with_cpu(vendor, family, flags)
            .with_card("card0", "1002:67DF", "amdgpu", Some(4096))
            .detect(None, None);
        host.lines().find_map(|line| line.strip_prefix("cpu: ")).unwrap().to_owned()
    };
    let nehalem = "pni ssse3 sse4_1 sse4_2 popcnt";
    assert_eq!(detect_march("GenuineIntel", 6, &format!("{nehalem} avx f16c")), "ivybridge");
    // A Pentium of any age has no AVX.
    assert_eq!(detect_march("GenuineIntel", 6, &format!("{nehalem} movbe abm")), "silvermont");
    assert_eq!(detect_march("AuthenticAMD", 16, "pni popcnt abm sse4a"), "amdfam10");
    assert_eq!(detect_march("AuthenticAMD", 23, &format!("{JAGUAR} avx2 bmi2 fma adx")), "znver1");
    assert_eq!(detect_march("GenuineIntel", 15, "sse2 pni"), "x86-64");
}

#[test]
fn a_derived_distribution_resolves_to_its_base() {
    let release = "ID=linuxmint\nID_LIKE=\"ubuntu debian\"\nVERSION_ID=\"22\"\nUBUNTU_CODENAME=noble\n";
    let machine =
        MockMachine::new().with_file("etc/os-release", release).with_card("card0", "1002:67DF", "amdgpu", Some(4096));
    assert!(machine.detect(None, None).ends_with("userland: ubuntu-24.04\n"));
}

fn create_ps4() -> MockMachine {
    MockMachine::new().with_card("card0", "1002:9920", "amdgpu", Some(1024))
}

#[test]
fn a_32_bit_cpu_is_refused() {
    assert!(
        create_ps4()
            .with_file("proc/cpuinfo", "flags : sse sse2 pni lahf_lm\n")
            .detect(None, None)
            .contains("is 32-bit")
    );
}

#[test]
fn a_system_without_a_new_enough_glibc_is_refused() {
    let detect_with = |release: &str| create_ps4().with_file("etc/os-release", release);
    assert!(detect_with("ID=alpine").detect(None, None).contains("error: this system has musl"));
    assert!(detect_with("ID=void").with_file("lib/ld-musl-x86_64.so.1", "").detect(None, None).contains("has musl"));
    assert!(
        detect_with("ID=centos\nVERSION_ID=\"7\"").detect(None, None).contains("error: this system has glibc 2.17")
    );
    assert!(detect_with("ID=x\nID_LIKE=\"rhel fedora\"\nVERSION_ID=7.9").detect(None, None).contains("has glibc 2.17"));
}

#[test]
fn the_installed_libc_takes_precedence_over_the_distribution() {
    let detect_with = |release: &str, version: &str| {
        let banner = format!("\0GNU C Library (GNU libc) stable release version {version}.\n");
        let machine = create_ps4().with_file("etc/os-release", release).with_file("lib/ld-musl-x86_64.so.1", "");
        machine.with_file("usr/lib64/libc.so.6", &banner).detect(None, None)
    };
    assert!(detect_with("ID=arch", "2.26").contains("error: this system has glibc 2.26,"));
    assert!(detect_with("ID=ubuntu\nVERSION_ID=18.04", "2.31").ends_with("userland: other\n"));
}

#[test]
fn selects_a_mesa_that_supports_the_kernel() {
    let detect_with = |release: &str| create_ps4().with_file("proc/sys/kernel/osrelease", release).detect(None, None);
    assert!(detect_with("5.4.247\n").ends_with("mesa: 25.0.7\n"));
    assert!(
        detect_with("5.14.21-someones-build\n").starts_with("# This is Linux 5.14.21, and Mesa 25.2.6 needs 5.15.\n")
    );
    assert!(detect_with("4.14.93+\n").contains("Mesa 25.0.7 needs"));
    assert_eq!(detect_with("5.15.0\n"), create_ps4().detect(None, None));
}

#[test]
fn an_unbound_gpu_gets_a_specific_remediation() {
    let create_unbound = || {
        MockMachine::new().with_file("sys/bus/pci/devices/0000:01:00.0/uevent", "PCI_CLASS=30000\nPCI_ID=1002:67B0\n")
    };
    let detect_notes = |machine: MockMachine| machine.detect(None, Some("4 GiB"));
    assert!(detect_notes(create_unbound()).contains("Load the amdgpu module"));
    for path_in_root in ["sys/module/amdgpu/initstate", "proc/modules"] {
        let loaded = detect_notes(create_unbound().with_file(path_in_root, "amdgpu 1 0 - Live"));
        assert!(loaded.contains("did not start the GPU at 0000:01:00.0") && !loaded.contains("Load"), "{loaded}");
    }
    assert!(
        detect_notes(create_unbound().with_file("proc/cmdline", "ro nomodeset quiet"))
            .contains("Boot without `nomodeset`")
    );
    assert!(
        detect_notes(create_unbound().with_file("sys/module/amdgpu/parameters/cik_support", "0\n"))
            .contains("amdgpu.cik_support=1")
    );
    assert!(
        detect_notes(MockMachine::new().with_card("card0", "1002:67DF", "vfio-pci", None)).contains("from vfio-pci")
    );
}

fn list_driver_problems(machine: &MockMachine) -> Vec<(String, Option<Cause>)> {
    let root = machine.0.path();
    let to_problem = |card: Card| (card.name.clone(), card.find_driver_problem(root).map(|failure| failure.cause));
    list_cards(root).into_iter().map(to_problem).collect()
}

#[test]
fn a_bound_gpu_without_a_drm_node_is_reported() {
    let bind_device = |machine: MockMachine, address: &str, driver: &str| {
        let uevent = format!("DRIVER={driver}\nPCI_CLASS=30000\nPCI_ID=1002:67B0\nPCI_SLOT_NAME={address}\n");
        machine.with_file(&format!("sys/bus/pci/devices/{address}/uevent"), &uevent)
    };
    for (driver, cause) in [("amdgpu", Cause::GpuInitFailed), ("radeon", Cause::RadeonModule)] {
        let machine = bind_device(MockMachine::new(), "0000:01:00.0", driver);
        assert_eq!(list_driver_problems(&machine), [("0000:01:00.0".into(), Some(cause))]);
        assert!(machine.detect(None, Some("4 GiB")).contains(&format!("({cause})")));
        let without_vram = machine.detect(None, None);
        assert!(without_vram.starts_with("error: ") && without_vram.contains(&format!("({cause})")), "{without_vram}");
    }

    // Of two identical cards, only the second has started.
    let machine = bind_device(bind_device(MockMachine::new(), "0000:01:00.0", "amdgpu"), "0000:02:00.0", "amdgpu")
        .with_card("card0", "1002:67B0", "amdgpu", Some(4096))
        .with_file(
            "sys/class/drm/card0/device/uevent",
            "DRIVER=amdgpu\nPCI_ID=1002:67B0\nPCI_SLOT_NAME=0000:02:00.0\n",
        );
    let expected = [("0000:01:00.0".into(), Some(Cause::GpuInitFailed)), ("card0".into(), None)];
    assert_eq!(list_driver_problems(&machine), expected);
    let host = machine.detect(None, None);
    assert!(host.contains("(gpu-init-failed)") && host.contains("gpu:\n  chip: hawaii\n  vram: 4 GiB\ncpu"), "{host}");
}

#[test]
fn a_gpu_with_a_drm_node_is_listed_once() {
    let machine = MockMachine::new()
        .with_card("card0", "1002:67DF", "amdgpu", Some(4096))
        .with_file("sys/bus/pci/devices/0000:01:00.0/uevent", "DRIVER=amdgpu\nPCI_CLASS=30000\nPCI_ID=1002:67DF\n");
    assert_eq!(list_driver_problems(&machine), [("card0".into(), None)]);
}
