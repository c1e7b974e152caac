//! The profile's counters, and the qualitative behaviour of the timing model.

use oldiron_emulator::generation::Generation::{Gfx7, Gfx8};
use oldiron_emulator::profile::Profile;
use oldiron_emulator::settings::Options;
use oldiron_emulator::timing::{Counters, ShaderResources, VALU_SLOWDOWN, Workload};

use crate::test_gpu::{TestGpu, create_chip};

fn run_with_profile(program: &str) -> Profile {
    let mut gpu =
        TestGpu::with_options(create_chip(Gfx7), Options { profile: Some("unused".into()), ..Options::default() });
    gpu.workgroup_count = 3;
    gpu.run(program).unwrap();
    gpu.driver.get_profile().clone()
}

#[test]
fn counts_are_exact() {
    let profile = run_with_profile(
        "v_lshlrev_b32 v0, 2, v0; v_rcp_f32 v1, v0; s_mov_b32 s8, 0; buffer_load_dword v1, v0, s[0:3], 0 offen",
    );
    let counters = profile.total.counters;
    assert_eq!([counters.valu, counters.valu_slots, counters.salu, counters.vmem], [6, 15, 3, 3]);
    assert_eq!([counters.bytes_loaded, profile.total.bytes_moved, profile.barriers], [768, 256, 1]);
    assert!(profile.to_string().contains("the driver's own"));
}

#[test]
fn scattered_and_wide_loads_take_four_times_as_long() {
    let clocks = |address: &str, load: &str| {
        run_with_profile(&format!("{address}; buffer_load_{load}, v0, s[0:3], 0 offen")).total.counters.vmem_clocks
    };
    let (linear, scattered) = ("v_lshlrev_b32 v0, 2, v0", "v_and_b32 v0, 3, v0; v_lshlrev_b32 v0, 4, v0");
    assert_eq!(
        [clocks(linear, "dword v1"), clocks(scattered, "dword v1"), clocks(linear, "dwordx4 v[4:7]")],
        [12, 48, 48]
    );
}

#[test]
fn lds_bank_conflicts_serialize_lanes() {
    let clocks = |shift: u32| {
        run_with_profile(&format!("v_lshlrev_b32 v0, {shift}, v0; ds_read_b32 v1, v0")).total.counters.lds_clocks / 3
    };
    assert_eq!([clocks(0), clocks(2), clocks(3), clocks(7)], [2, 2, 4, 64]);
}

#[test]
fn registers_and_lds_limit_occupancy() {
    let small = ShaderResources { vgpr_count: 24, sgpr_count: 48, lds_bytes: 0, workgroup_size: 64 };
    let occupancy =
        |resources: ShaderResources| [Gfx7, Gfx8].map(|generation| resources.get_occupancy(&create_chip(generation)));
    assert_eq!(occupancy(small), [40, 40]);
    assert_eq!(occupancy(ShaderResources { vgpr_count: 128, ..small }), [8, 8]);
    assert_eq!(occupancy(ShaderResources { sgpr_count: 104, ..small }), [16, 28]);
    assert_eq!(occupancy(ShaderResources { lds_bytes: 20_000, workgroup_size: 256, ..small }), [12, 12]);
}

#[test]
fn few_waves_are_bound_by_latency_and_many_by_the_busiest_unit() {
    let waves = 18_000;
    let counters = Counters {
        workgroups: waves,
        waves,
        valu_slots: 1000 * waves,
        wave_clocks: 12_000 * waves,
        ..Counters::default()
    };
    let clocks = |occupancy: f64| {
        let work = Workload { counters, residence: counters.wave_clocks as f64 / occupancy, ..Workload::default() };
        work.estimate_seconds(&create_chip(Gfx7)) * 800e6
    };
    assert!((clocks(4.0) / (2e6 + 1e6 * VALU_SLOWDOWN) - 1.0).abs() < 0.01);
    assert!((clocks(40.0) / (1e6 * VALU_SLOWDOWN) - 1.0).abs() < 0.01);
    assert!(clocks(4.0) > clocks(8.0) && clocks(8.0) > clocks(16.0));
}
