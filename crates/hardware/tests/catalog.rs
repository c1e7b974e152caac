use std::collections::HashMap;

use oldiron_hardware::arch::find_arch;
use oldiron_hardware::cpu::{self, CPUS};
use oldiron_hardware::gpu::{self, GPUS, SHADER_CLASSES};
use oldiron_hardware::quirk::QUIRKS;
use oldiron_hardware::userland::{self, USERLANDS};

#[test]
fn every_name_and_alias_resolves_to_its_entry() {
    for gpu in GPUS.iter() {
        for name in gpu.aliases.iter().chain([&gpu.name]) {
            assert_eq!(gpu::find_gpu(&name.to_uppercase()).unwrap().name, gpu.name);
        }
        assert!(SHADER_CLASSES.contains_key(&gpu.shader_class), "{}", gpu.name);
    }
    for cpu in CPUS.iter() {
        for name in cpu.aliases.iter().chain([&cpu.march]) {
            assert_eq!(cpu::find_cpu(name).unwrap().march, cpu.march);
        }
    }
    for userland in USERLANDS.iter() {
        for name in userland.aliases.iter().chain([&userland.name]) {
            assert_eq!(userland::find_userland(name).unwrap().name, userland.name);
        }
    }
    for chip in QUIRKS.iter().flat_map(|quirk| &quirk.condition.chips) {
        assert_eq!(gpu::find_gpu(chip).unwrap().name, *chip);
    }
}

#[test]
fn a_pci_id_belongs_to_one_chip() {
    let mut owners = HashMap::new();
    for gpu in GPUS.iter().filter(|gpu| gpu.name != "raven2") {
        for id in gpu.ids.iter() {
            assert_eq!(owners.insert(id, &gpu.name), None, "{id:04x}");
        }
    }
    assert!(gpu::find_gpu_by_device_id(0x9921).is_err(), "the PS4's audio function");
    assert!(gpu::find_gpu_by_device_id(0x6718).unwrap_err().to_string().contains("TeraScale"));
}

#[test]
fn jaguar_has_bmi1_and_not_bmi2() {
    let features = cpu::find_cpu("jaguar").unwrap().features();
    assert_eq!(Vec::from_iter(features).join(" "), "abm avx bmi1 f16c movbe pni popcnt sse4_1 sse4_2 ssse3");
}

#[test]
fn the_baseline_cpu_has_a_subset_of_the_hosts_features() {
    let find_baseline_march = |name| cpu::find_cpu(name).unwrap().find_baseline().march.as_str();
    assert_eq!(
        ["btver2", "znver2", "ivybridge", "bdver2"].map(find_baseline_march),
        ["btver2", "btver2", "x86-64", "x86-64"]
    );
}

/// The device ids of amdgpu's PCI table in Linux, for each family that the catalog has. Later families are not in it:
/// the driver binds them by class. The last two rows are from libdrm 2.4.129's `amdgpu.ids`.
const AMDGPU_IDS: &[(&str, &str)] = &[
    ("tahiti", "6780 6784 6788 678a 6790-6792 6798-679b 679e 679f"),
    ("pitcairn", "6800-6802 6806 6808 6809 6810 6811 6816-6819"),
    ("oland", "6600-6608 6610 6611 6613 6617 6620 6621 6623 6631"),
    ("verde", "6820-682d 682f-6831 6835 6837-6839 683b 683d 683f"),
    ("hainan", "6660 6663-6665 6667 666f"),
    ("kaveri", "1304-1307 1309-1313 1315-1318 131b-131d"),
    ("bonaire", "6640 6641 6646 6647 6649 664d 6650 6651 6658 665c 665d 665f"),
    ("hawaii", "67a0-67a2 67a8-67aa 67b0 67b1 67b8-67ba 67be"),
    ("kabini", "9830-983f 9850-985f"),
    ("iceland", "6900-6903 6907"),
    ("tonga", "6920 6921 6928 6929 692b 692f 6930 6938 6939"),
    ("fiji", "7300 730f"),
    ("carrizo", "9870 9874-9877"),
    ("stoney", "98e4"),
    ("polaris11", "67e0 67e1 67e3 67e7-67e9 67eb 67ef 67ff"),
    ("polaris10", "67c0-67c2 67c4 67c7-67ca 67cc 67cf 67d0 67df 6fdf"),
    ("polaris12", "6980 6981 6985-6987 6995 6997 699f"),
    ("vegam", "694c 694e 694f"),
    ("vega10", "6860-6864 6867-686f 687f"),
    ("vega12", "69a0-69a3 69af"),
    ("vega20", "66a0-66a4 66a7 66af"),
    ("raven", "15d8 15dd"),
    ("renoir", "15e7 1636 1638 164c"),
    ("navi10", "7310 7312 7318-731b 731e 731f"),
    ("navi12", "7360 7362"),
    ("navi14", "7340 7341 7347 734f"),
    ("gfx1013", "13db 13f9-13fc 13fe 143f"),
    ("navi21", "73a0-73a3 73a5 73a8 73a9 73ab-73af 73bf"),
    ("navi22", "73c0 73c1 73c3 73da-73df"),
    ("navi23", "73e0-73e3 73e8-73ed 73ef 73ff"),
    ("navi24", "7420-7424 743f"),
    ("rembrandt", "164d 1681"),
    ("navi31", "7448-744c"),
    ("gfx1201", "7550 7551"),
];

#[test]
fn every_id_that_amdgpu_binds_resolves_to_its_chip() {
    let mut missing_ids = Vec::new();
    for (chip, ids) in AMDGPU_IDS {
        let is_missing = |id: &u16| !gpu::find_gpu_by_device_id(*id).is_ok_and(|gpu| gpu.name == *chip);
        let ids = gpu::DeviceIds::try_from(ids.to_string()).unwrap();
        missing_ids.extend(ids.iter().filter(is_missing).map(|id| format!("{chip} {id:04x}")));
    }
    assert_eq!(missing_ids, [""; 0]);
}

#[test]
fn arch_info_agrees_with_each_chips_shader_class() {
    for gpu in GPUS.iter().filter(|gpu| gpu.gfx.is_some()) {
        let arch = find_arch(gpu.arch_name().unwrap()).unwrap();
        let expected = (gpu.shader_class != "fp32", gpu.shader_class == "dot");
        assert_eq!((arch.has_packed_f16, arch.has_dot_product), expected, "{}", gpu.name);
    }
}

#[test]
fn custom_kernels_are_supported_on_gfx6_to_gfx9() {
    for (gpu, level) in GPUS.iter().filter_map(|gpu| Some((gpu, gpu.gfx.as_ref()?))) {
        let expected = ["gfx6", "gfx7", "gfx8", "gfx9"].contains(&level.0.as_str());
        for name in [&level.0, gpu.arch_name().unwrap()] {
            assert_eq!(find_arch(name).unwrap().supports_custom_kernels, expected, "{}", gpu.name);
        }
    }
}

/// The C++ table has one entry per RADV family.
#[test]
fn chips_of_one_radv_family_share_an_architecture() {
    let mut arch_names = HashMap::new();
    for gpu in GPUS.iter() {
        assert_eq!(*arch_names.entry(&gpu.radv_name).or_insert(gpu.arch_name()), gpu.arch_name(), "{}", gpu.name);
    }
}
