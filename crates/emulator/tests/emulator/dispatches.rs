//! The emulator's error detection, its PS4 hardware bugs, and fault injection.

use std::collections::BTreeSet;

use oldiron_emulator::generation::Generation::*;
use oldiron_emulator::kernel_driver::AllocationRequest;
use oldiron_emulator::memory::MemoryDomain;
use oldiron_emulator::settings::{Chip, Options};

use crate::assembler::GENERATIONS;
use crate::test_gpu::{
    BASE_ADDRESS, BUFFER_DWORDS, DATA_ADDRESS, DATA_OFFSET, TestGpu, build_barrier, build_packet, create_chip,
};

const STORE_V1: &str = "buffer_store_dword v1, off, s[0:3], 0";
const STORE_SEVEN: &str = "v_mov_b32 v1, 7; buffer_store_dword v1, off, s[0:3], 0";

fn create_ps4() -> TestGpu {
    TestGpu::with_options(Chip { ps4_faults: true, ..create_chip(Gfx7) }, Options::default())
}

#[track_caller]
fn assert_error_contains(result: Result<(), String>, expected: &[&str]) {
    let message = result.unwrap_err();
    assert!(expected.iter().all(|text| message.contains(text)), "{message}");
}

#[test]
fn unsupported_features_are_named_in_the_error() {
    assert_error_contains(
        TestGpu::new(Gfx7).run("v_add_f64 v[0:1], v[0:1], v[0:1]"),
        &["does not support the instruction v_add_f64"],
    );
    assert_error_contains(
        TestGpu::new(Gfx7).run("image_load v0, v[0:3], s[0:7] dmask:1"),
        &["does not support image instructions"],
    );
    assert_error_contains(
        TestGpu::new(Gfx7).submit(&build_packet(0x16, &[0, 1])),
        &["does not support the packet DISPATCH_INDIRECT"],
    );
}

#[test]
fn an_unmapped_access_reports_its_pipeline_and_address() {
    let mut gpu = TestGpu::new(Gfx8);
    let label = gpu.driver.add_label("softmax".into()) as u32;
    let end = BASE_ADDRESS + 4 * BUFFER_DWORDS as u32;
    let past_the_end =
        format!("s_mov_b32 s0, {}; v_lshlrev_b32 v0, 2, v0; buffer_load_dword v1, v0, s[0:3], 0 offen", end - 252);
    let mut packets = gpu.build_dispatch(&past_the_end);
    packets.splice(
        packets.len() - 5..,
        [build_packet(0x15, &[0, 0x6f6c, label, 5]), build_packet(0x15, &[1, 1, 1, 5])].concat(),
    );
    assert_error_contains(
        gpu.submit(&packets),
        &["the pipeline softmax", "buffer_load_dword", &format!("unmapped memory at {end:#x}")],
    );
}

#[test]
fn an_out_of_bounds_scalar_load_faults_only_before_gfx8() {
    for generation in GENERATIONS {
        let result = TestGpu::new(generation).run("s_mov_b32 s8, 0x100000; s_buffer_load_dword s9, s[0:3], s8");
        assert_eq!(
            result.is_err_and(|message| message.contains("out-of-bounds scalar load")),
            matches!(generation, Gfx6 | Gfx7)
        );
    }
}

#[test]
fn a_race_is_a_shared_byte_with_a_write_and_no_barrier() {
    let format_access = |opcode: &str, offset: u32| format!("buffer_{opcode} v1, off, s[0:3], 0 offset:{offset}");
    let run_pair = |first: &str, between: &[u32], second: &str| {
        let mut gpu = TestGpu::new(Gfx7);
        let packets = [gpu.build_dispatch(first), between.into(), gpu.build_dispatch(second)].concat();
        gpu.submit(&packets)
    };
    let (load, store) = (format_access("load_dword", 8), format_access("store_byte", 11));
    let address = format!("a race at {:#x}", DATA_ADDRESS + 11);
    assert_error_contains(run_pair(&store, &[], &load), &[&address, "read after write by the driver's own"]);
    assert_error_contains(run_pair(&load, &[], &store), &[&address, "write after read by the driver's own"]);
    assert_error_contains(run_pair(&store, &[], &store), &[&address]);
    assert_error_contains(run_pair(&store, &[], "s_buffer_load_dword s8, s[0:3], 2"), &[&address]);
    assert_error_contains(
        run_pair(&load, &build_packet(0x50, &[2 << 29, 0, 0, DATA_ADDRESS, 0, 16]), "s_nop 0"),
        &["a CP DMA transfer", "a race"],
    );
    run_pair(&store, &build_barrier(), &load).unwrap();
    run_pair(&load, &[], &load).unwrap();
    run_pair(&load, &[], &format_access("store_byte", 12)).unwrap();
}

#[test]
fn a_cpu_wait_synchronizes_but_a_new_submission_does_not() {
    let mut gpu = TestGpu::new(Gfx7);
    let store = gpu.build_dispatch(STORE_SEVEN);
    gpu.submit(&store).unwrap();
    gpu.driver.wait_idle();
    gpu.submit(&store).unwrap();
    assert_error_contains(gpu.submit(&store), &["a race"]);
}

#[test]
fn uninitialized_registers_and_memory_are_poisoned() {
    for setup in ["s_nop 0", "v_mov_b32 v1, s40", "s_mov_b32 m0, -1; v_mov_b32 v2, 0; ds_read_b32 v1, v2"] {
        let mut gpu = TestGpu::new(Gfx7);
        gpu.run(&format!("{setup}; {STORE_V1}")).unwrap();
        assert!(f32::from_bits(gpu.get_data()[0]).is_nan(), "{setup}");
    }
    let mut words = [0; 4];
    TestGpu::new(Gfx7)
        .driver
        .allocate(AllocationRequest { bytes: 16, allows_vram: true, uncached: false, cleared: false }, &mut words);
    assert!(words.iter().all(|word| f32::from_bits(*word).is_nan()));
}

#[test]
fn the_seed_determines_wave_order_and_s_barrier_synchronizes() {
    let get_last_writer = |seed: u64, program: &str| {
        let mut gpu = TestGpu::with_options(create_chip(Gfx7), Options { seed, ..Options::default() });
        gpu.workgroup_size = 256;
        gpu.run(&format!("s_mov_b32 m0, -1; {program}; {STORE_V1}")).unwrap();
        gpu.get_data()[0]
    };
    let racing = "v_mov_b32 v1, v0";
    assert_eq!(get_last_writer(3, racing), get_last_writer(3, racing));
    assert_eq!(BTreeSet::from_iter((0..24).map(|seed| get_last_writer(seed, racing))), [63, 127, 191, 255].into());
    let counting = "v_mov_b32 v2, 0; v_mov_b32 v3, 1; ds_write_b32 v2, v2; s_barrier; ds_add_u32 v2, v3; s_barrier; ds_read_b32 v1, v2";
    assert!((0..4).all(|seed| get_last_writer(seed, counting) == 256));
}

#[test]
fn every_thread_of_every_workgroup_runs_once() {
    let mut gpu = TestGpu::with_options(create_chip(Gfx9), Options { thread_count: Some(3), ..Options::default() });
    (gpu.workgroup_size, gpu.workgroup_count) = (70, 100);
    gpu.run("s_lshl_b32 s8, s6, 2; buffer_atomic_add v0, off, s[0:3], s8").unwrap();
    assert_eq!(gpu.get_data()[..101], [[69 * 70 / 2; 100].as_slice(), &[0]].concat());
}

#[test]
fn denormals_follow_the_mode_but_v_mad_always_flushes() {
    let run_halving = |instruction: &str| {
        let mut gpu = TestGpu::new(Gfx7);
        gpu.preserves_denormals = true;
        gpu.run(&format!("v_mov_b32 v2, 0x800000; {instruction}; {STORE_V1}")).unwrap();
        gpu.get_data()[0]
    };
    assert_eq!([run_halving("v_mul_f32 v1, 0.5, v2"), run_halving("v_mad_f32 v1, 0.5, v2, 0")], [0x40_0000, 0]);
}

#[test]
fn m0_bounds_the_lds_before_gfx9() {
    for generation in GENERATIONS {
        let mut gpu = TestGpu::new(generation);
        gpu.run(&format!("s_mov_b32 m0, 8; v_mov_b32 v2, 8; ds_write_b32 v2, v2; ds_read_b32 v1, v2; {STORE_V1}"))
            .unwrap();
        assert_eq!(gpu.get_data()[0], if matches!(generation, Gfx6 | Gfx7 | Gfx8) { 0 } else { 8 });
    }
}

#[test]
fn a_ps4_has_its_reported_faults() {
    let run_lds_read = |mut gpu: TestGpu, read: &str| {
        gpu.run(&format!("s_mov_b32 m0, -1; v_mov_b32 v8, 16; ds_write_b32 v8, v8; {read}; {STORE_V1}")).unwrap();
        gpu.get_data()[0]
    };
    assert_eq!(run_lds_read(TestGpu::new(Gfx7), "ds_read_b128 v[1:4], v8"), 16);
    assert_eq!(run_lds_read(create_ps4(), "ds_read2_b64 v[1:4], v8"), 16);
    assert_ne!(run_lds_read(create_ps4(), "ds_read_b128 v[1:4], v8"), 16);
    assert_ne!(run_lds_read(create_ps4(), "ds_read_b96 v[1:3], v8"), 16);

    let mut gpu = create_ps4();
    gpu.run("v_mov_b32 v2, s4; v_mov_b32 v3, s5; flat_load_dword v1, v[2:3]").unwrap();
    assert!(gpu.driver.warnings[0].contains("FLAT") && gpu.driver.log[0].contains("ring gfx timeout"));
    assert_error_contains(gpu.run(STORE_SEVEN), &["ContextLost"]);

    let mut gpu = create_ps4();
    gpu.run("s_bitset1_b32 s1, 31; s_bitset1_b32 s3, 23; buffer_store_dword v0, off, s[0:3], 0 offset:4").unwrap();
    assert_eq!(gpu.get_data()[64..128], Vec::from_iter(0..64));
    assert!(gpu.driver.warnings[0].contains("scratch"));
}

#[test]
fn injected_faults_occur_at_their_trigger() {
    let run_three_times = |fault: &str| {
        let mut gpu = TestGpu::with_options(
            create_chip(Gfx7),
            Options { fault: Some(fault.parse().unwrap()), ..Options::default() },
        );
        let stored = [(); 3].map(|()| {
            gpu.words[DATA_OFFSET] = 0;
            gpu.run(STORE_SEVEN).ok().map(|()| gpu.get_data()[0] == 7)
        });
        (stored, gpu.driver.log.join("\n"))
    };
    let (correct, wrong) = (Some(true), Some(false));
    for (fault, stored, expected_log) in [
        ("timeout@2", [correct, wrong, correct], "but soft recovered"),
        ("vm-fault@2", [correct, wrong, correct], "GPU fault detected"),
        ("reset@2", [correct, wrong, None], "GPU reset begin"),
    ] {
        let (actual, log) = run_three_times(fault);
        assert!(actual == stored && log.contains(expected_log), "{fault}: {actual:?} {log}");
    }
    assert_eq!(run_three_times("wrong@2"), ([correct, wrong, wrong], String::new()));
    assert_eq!(run_three_times("wrong@0s").0, [wrong; 3]);
    assert_eq!(run_three_times("wrong@9999s").0, [correct; 3]);
}

#[test]
fn buffers_spill_to_gtt_and_overcommit_fails_the_submission() {
    let mut gpu = TestGpu::new(Gfx7);
    let mut allocate = |uncached| {
        gpu.driver.allocate(AllocationRequest { bytes: 600_000, allows_vram: true, uncached, cleared: true }, &mut [])
    };
    assert_eq!(
        [allocate(false), allocate(false), allocate(true), allocate(true)],
        [MemoryDomain::Vram, MemoryDomain::CachedGtt, MemoryDomain::UncachedGtt, MemoryDomain::UncachedGtt]
    );
    assert_error_contains(gpu.run(STORE_SEVEN), &["OutOfMemory"]);
}

#[test]
fn a_scalar_load_after_a_write_requires_cache_invalidation() {
    let run_load_after = |between: &[&[u32]], word: u32| {
        let mut gpu = TestGpu::new(Gfx7);
        let store = gpu.build_dispatch("buffer_store_dword v1, off, s[0:3], 0 offset:8");
        let load = gpu.build_dispatch(&format!("s_buffer_load_dword s8, s[0:3], {word}"));
        gpu.submit(&[store, between.concat(), load].concat())
    };
    let build_invalidation = |caches: u32| build_packet(0x43, &[caches, u32::MAX, 0, 10]);
    let (scalar, vector) = (build_invalidation(1 << 27), build_invalidation(1 << 22));
    let stale = format!("a stale scalar load at {:#x}", DATA_ADDRESS + 8);
    assert_error_contains(run_load_after(&[&build_barrier(), &vector], 2), &[&stale]);
    assert_error_contains(run_load_after(&[&scalar, &build_barrier()], 2), &[&stale]);
    run_load_after(&[&build_barrier(), &scalar], 2).unwrap();
    run_load_after(&[&build_barrier()], 3).unwrap();

    let fill = build_packet(0x50, &[2 << 29, 0, 0, DATA_ADDRESS + 12, 0, 4]);
    assert_error_contains(run_load_after(&[&build_barrier(), &scalar, &fill], 3), &["a stale scalar load"]);
}
