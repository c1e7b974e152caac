//! Which lines of a kernel log count as faults of the GPUs in use.

use std::io::ErrorKind;

use oldiron_hardware::diagnose::scan_for_devices;
use oldiron_hardware::failure::Cause;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const OWN_ADDRESS: &str = "0000:0a:00.0";
const OTHER_ADDRESS: &str = "0000:03:00.0";

/// Records of one device, in the formats of dmesg, syslog and /dev/kmsg.
const FAULT_RECORDS: &[(Cause, &str)] = &[
    (Cause::RingTimeout, "amdgpu ADDRESS: amdgpu: ring gfx_0.0.0 timeout, but soft recovered\n"),
    (Cause::RingTimeout, "3,9,77,-;amdgpu ADDRESS: ring gfx timeout, seq=1\n SUBSYSTEM=pci\n DEVICE=+pci:ADDRESS\n"),
    (Cause::VmFault, "[ 12.5] amdgpu ADDRESS: amdgpu: [gfxhub] page fault (src_id:0 ring:24 vmid:3 pasid:32770)\n"),
    (Cause::VmFault, "amdgpu ADDRESS: GPU fault detected: 146 0x0000480c\nVM fault (0x0c, vmid 1) at page 0\n"),
    (Cause::VmFault, "3,1,5,-;amdgpu ADDRESS: GPU fault detected: 146\n SUBSYSTEM=pci\n3,2,6,-;VM fault (0x0c)\n"),
    (Cause::GpuWedged, "[ 12.5] amdgpu ADDRESS: amdgpu: \n         last message was failed ret is 0\n"),
    (Cause::GpuWedged, "Jan 02 08:00:01 amdgpu ADDRESS: amdgpu: \nJan 02 08:00:01  last message was failed ret is 0\n"),
    (Cause::GpuWedged, "amdgpu ADDRESS: amdgpu: GPU Recovery Failed: -110\n"),
    (Cause::GpuInitFailed, "amdgpu: probe of ADDRESS failed with error -22\n"),
    (Cause::DeviceLost, "\x1b[33mamdgpu ADDRESS: \x1b[0mamdgpu: GPU reset begin!\n"),
];

fn find_causes(log: &str, addresses: &[&str]) -> Vec<Cause> {
    let addresses = Vec::from_iter(addresses.iter().map(|address| address.to_string()));
    scan_for_devices(log.as_bytes(), &addresses).unwrap().iter().map(|finding| finding.cause).collect()
}

#[test]
fn a_record_counts_only_for_its_device() {
    for (cause, record) in FAULT_RECORDS {
        let log = record.replace("ADDRESS", OWN_ADDRESS);
        for addresses in [&[OWN_ADDRESS][..], &[OTHER_ADDRESS, "0000:0A:00.0"], &[]] {
            assert_eq!(find_causes(&log, addresses), [*cause], "{log}");
        }
        for address in [OTHER_ADDRESS, "0001:0a:00.0", "10000:0a:00.0", "0000:0a:00.1"] {
            assert_eq!(find_causes(&log, &[address]), [], "{address}: {log}");
        }
    }
}

#[test]
fn a_line_without_an_address_counts_after_another_devices_record() {
    let timeout = "[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring gfx timeout, but soft recovered\n";
    for (_, record) in FAULT_RECORDS {
        let log = record.replace("ADDRESS", OTHER_ADDRESS) + timeout;
        assert_eq!(find_causes(&log, &[OWN_ADDRESS]), [Cause::RingTimeout], "{log}");
    }
}

#[test]
fn the_thermal_interrupt_names_its_device_in_decimal() {
    let log = "amdgpu: [powerplay] GPU over temperature range detected on PCIe 10:0.0!\n";
    assert_eq!(find_causes(log, &[OWN_ADDRESS]), [Cause::Overheated]);
    assert_eq!(find_causes(log, &["0000:10:00.0"]), []);
}

#[test]
fn another_devices_recovery_does_not_clear_a_fault() {
    let log = "amdgpu 0000:0a:00.0: amdgpu: SMU: No response\namdgpu 0000:03:00.0: amdgpu: GPU reset(1) succeeded!\n";
    assert_eq!(find_causes(log, &[OWN_ADDRESS]), [Cause::GpuWedged]);
}

#[test]
fn harmless_lines_give_no_finding_even_with_unknown_addresses() {
    let video_rings = ["uvd", "uvd_enc_0.0", "vce0", "vcn_dec_0", "vcn_enc0", "vcn_unified_0", "jpeg_dec", "vpe"];
    let timeouts = video_rings.map(|ring| format!("amdgpu {OWN_ADDRESS}: ring {ring} timeout, signaled seq=1"));
    let others = [
        "amdgpu: [powerplay] failed to send message 282 ret is 254",
        "3,9,77,-;amdgpu 0000:0a:00.0: amdgpu: \\x0a failed to send message 282 ret is 254 ",
        "amdgpu 0000:0a:00.0: [drm] *ERROR* [CRTC:57:crtc-0] flip_done timed out",
        "amdgpu 0000:0a:00.0: [drm] REG_WAIT timeout 1us * 10 tries - optc1_lock line:128",
        "radeon 0000:03:00.0: ring 0 stalled for more than 10240msec",
        "radeon 0000:03:00.0: GPU lockup (current fence id 0x10 last fence id 0x12 on ring 0)",
        "radeon 0000:03:00.0: GPU fault detected: 146 0x0000480c\nVM fault (0x0c, vmid 1) at page 0",
    ];
    for log in timeouts.iter().map(String::as_str).chain(others) {
        assert_eq!([find_causes(log, &[OWN_ADDRESS]), find_causes(log, &[])], [[], []], "{log}");
    }
}

#[test]
fn an_unresponsive_controller_may_be_harmless_and_a_failed_reset_is_not() {
    let may_be_harmless = |log: &str| scan_for_devices(log.as_bytes(), &[]).unwrap()[0].may_be_harmless;
    assert!(may_be_harmless("amdgpu: [powerplay] failed to send message 171 ret is 0"));
    assert!(may_be_harmless("[drm:atom_op_jump [amdgpu]] *ERROR* atombios stuck in loop for more than 5secs"));
    assert!(!may_be_harmless("amdgpu: last message was failed ret is 0\namdgpu: GPU Recovery Failed: -110"));
}

#[test]
fn a_malformed_address_is_an_error() {
    for address in ["", "01:00.0", "0000:1:0.0", "0000:0g:00.0", "card0"] {
        let error = scan_for_devices(&b""[..], &[address.into()]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{address}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn interleaved_records_of_another_device_change_nothing(
        records in prop::collection::vec((prop::sample::select(FAULT_RECORDS), any::<bool>()), 0..8),
    ) {
        let (mut whole_log, mut own_log) = (String::new(), String::new());
        for ((_, record), is_own) in records {
            let text = record.replace("ADDRESS", if is_own { OWN_ADDRESS } else { OTHER_ADDRESS });
            whole_log += &text;
            if is_own {
                own_log += &text;
            }
        }
        prop_assert_eq!(find_causes(&whole_log, &[OWN_ADDRESS]), find_causes(&own_log, &[]));
    }
}
