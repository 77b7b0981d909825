//! What each line of a kernel log means, and what cures it.

use gputopo::check::{CheckId, Finding, Options, Report, Severity, check};
use gputopo::{CaptureOptions, Machine};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::common::Tree;
use crate::common::tree::capture;
use Severity::{Error, Info, Warning};

const BOOT: &str = "Linux version 6.8.0 (builder@ZZhost)";
const LOAD: &str =
    "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.120  Mon Jun  2 10:00:00 UTC 2025";
const QUIET: &str = "EXT4-fs (sda1): mounted filesystem with ordered data mode";

fn xid(number: u32, text: &str) -> String {
    format!("NVRM: Xid (PCI:0000:18:00): {number}, pid=4242, name=ZZjob, {text}")
}

fn amd(words: &str) -> String {
    format!("amdgpu 0000:15:00.0: amdgpu: {words}")
}

fn nic(words: &str) -> String {
    format!("mlx5_core 0000:5e:00.0: poll_health:785:(pid 4242): {words}")
}

type Form = fn(usize, &str) -> String;

/// Each takes the minutes since boot, and a message.
const TIMED_FORMS: [Form; 14] = [
    |at, text| format!("[{:5}.000000] {text}", at * 60),
    |at, text| format!("kern  :warn  : [{:5}.000000] {text}", at * 60),
    |at, text| format!("<4>[{:5}.000000] {text}", at * 60),
    |at, text| format!("[Fri Jan  2 10:{at:02}:00 2026] {text}"),
    |at, text| format!("2026-01-02T10:{at:02}:00,000000+01:00 {text}"),
    |at, text| format!("Jan 02 10:{at:02}:00 ZZhost kernel: {text}"),
    |at, text| format!("Jan  2 10:{at:02}:00 ZZhost kernel: [{:5}.000000] {text}", at * 60),
    |at, text| format!("2026-01-02T10:{at:02}:00+0000 ZZhost kernel: {text}"),
    |at, text| format!("[{:5}.000000] ZZhost kernel: {text}", at * 60),
    |at, text| format!("4,{at},{},-;{text}", at * 60_000_000),
    |at, text| format!("[pod/ZZpod/main] [{:5}.000000] {text}", at * 60),
    |at, text| format!("2026-03-04T05:06:07.1234567Z [{:5}.000000] {text}", at * 60),
    |at, text| {
        let time = 1_767_348_000_000_000 + at as u64 * 60_000_000;
        format!(
            r#"{{"_HOSTNAME":"ZZhost","MESSAGE":"{text}","_TRANSPORT":"kernel","__REALTIME_TIMESTAMP":"{time}","ip":"ZZip"}}"#
        )
    },
    |at, text| {
        format!("{{\n  \"pri\": 4,\n  \"time\": {}.000000,\n  \"msg\": \"{text}\"\n}}", at * 60)
    },
];

fn lines(form: Form, messages: &[&str]) -> Vec<String> {
    messages.iter().enumerate().map(|(at, text)| form(at, text) + "\n").collect()
}

fn dmesg(messages: &[&str]) -> String {
    lines(TIMED_FORMS[0], messages).concat()
}

fn with_log(example: &str, log: &str) -> Machine {
    let machine = Machine::example(example).unwrap().import(log.as_bytes());
    machine.unwrap_or_else(|error| panic!("{error}:\n{log}"))
}

fn report_with(machine: &Machine, options: &Options) -> Report {
    let topology = machine.topology().unwrap();
    check(&topology, &machine.health(&topology).unwrap(), options)
}

fn report(machine: &Machine) -> Report {
    report_with(machine, &Options::default())
}

fn findings(report: Report) -> Vec<Finding> {
    let mut findings = report.findings;
    findings.retain(|finding| finding.id == CheckId::KernelLog);
    // Redaction replaces it.
    findings.iter_mut().for_each(|finding| finding.uuid = None);
    findings
}

fn logged(log: &str) -> Vec<Finding> {
    findings(report(&with_log(if log.contains("amdgpu") { "mi250" } else { "v100" }, log)))
}

fn levels(log: &str) -> Vec<Severity> {
    logged(log).iter().map(|finding| finding.severity).collect()
}

fn passes(machine: &Machine) -> bool {
    report(machine).passed.contains(&CheckId::KernelLog)
}

fn reopened(machine: &Machine, options: CaptureOptions) -> Machine {
    Machine::from_reader(&capture(machine, options)[..]).unwrap()
}

#[test]
fn xids_have_the_levels_of_the_catalogue() {
    let ignored = [14, 37, 38, 44, 66, 67, 93, 106, 107, 108, 137, 141, 152, 153, 157, 160, 161];
    let of_programs = [39..=41, 60..=60, 70..=72, 75..=77, 82..=86, 88..=89, 96..=105, 126..=135];
    let harmless: Vec<_> = ignored.into_iter().chain(of_programs.into_iter().flatten()).collect();
    for (numbers, level) in [
        (&harmless[..], Info),
        (&[48, 64, 74, 79, 95, 119, 120, 140], Error),
        (&[46, 54, 62, 109, 110, 136, 143, 151, 155, 156, 158, 999], Warning),
    ] {
        let log: String = numbers.iter().map(|number| dmesg(&[&xid(*number, "text")])).collect();
        assert_eq!(levels(&log), vec![level; numbers.len()]);
    }
}

#[test]
fn each_fault_has_its_level_and_a_capture_keeps_it() {
    let aer = |device: &str, words: &str| format!("{device}: {words}");
    let gpu = "nvidia 0000:18:00.0";
    for (message, level) in [
        (xid(63, "Row Remapper: New row marked for remapping, reset gpu to activate."), Warning),
        (xid(149, "NETIR_LINK_EVT Fatal XC0 i0 Link 08"), Error),
        (xid(145, "RLW_REMAP Nonfatal XC0 i0 Link 00"), Info),
        ("NVRM: Xid (PCI:0000:18:00 GPU-I:05): 95, Uncontained".into(), Error),
        ("nvidia-nvswitch0: SXid (PCI:0000:a9:00.0): 20034, Fatal, Link 30".into(), Error),
        ("nvidia-nvswitch0: SXid (PCI:0000:a9:00.0): 12028, Non-fatal, Link 3".into(), Info),
        (
            amd("{2}socket: 1, die: 0, 3 new uncorrectable hardware errors detected in umc block"),
            Error,
        ),
        (amd("{2}1 uncorrectable hardware errors detected in xgmi_wafl block"), Error),
        (
            amd("socket: 1, die: 0, 2 deferred hardware errors detected in total in umc block"),
            Warning,
        ),
        (amd("5 correctable hardware errors detected in gfx block"), Info),
        (amd("uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!"), Error),
        (amd("poison is consumed by client 10, kick off gpu reset flow"), Error),
        (amd("RAS records:300 exceed threshold:256"), Error),
        (amd("RAS records:240 exceeds 90% of threshold:256"), Warning),
        (amd("ring sdma0 timeout, signaled seq=1, emitted seq=3"), Warning),
        (amd("ring gfx_0.0.0 timeout, but soft recovered"), Info),
        (amd("GPU reset(3) failed"), Error),
        (amd("GPU reset end with ret = -62"), Error),
        (
            amd("[gfxhub0] retry page fault (src_id:0 ring:0 vmid:3 pasid:1, for process ZZjob"),
            Info,
        ),
        (amd("Fatal error during GPU init"), Error),
        ("amdgpu: probe of 0000:15:00.0 failed with error -110".into(), Error),
        (amd("SMU: I'm not done with your previous command: SMN_C2PMSG_66:0x00000006"), Warning),
        (amd("device lost from bus!"), Error),
        (amd("ERROR: System is going to shutdown due to GPU HW CTF!"), Error),
        (amd("socket: 0, aid: 1, fw_status: 0x1, xgmi link training failed"), Error),
        ("nvidia: probe of 0000:18:00.0 failed with error -1".into(), Error),
        ("nvidia 0000:18:00.0: probe with driver nvidia failed with error -1".into(), Error),
        ("NVRM: NVRM_RPC: SetGuestSystemInfo: The host version (38.1) is too old.".into(), Error),
        ("NVRM: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)".into(), Error),
        ("NVRM: Check failed: GPU lost from the bus [NV_ERR_GPU_IS_LOST]".into(), Error),
        ("NVRM: Back to back GSP RPC timeout detected! GPU marked for reset".into(), Error),
        ("NVRM: uvm encountered global fatal error 0x60, requiring os reboot to".into(), Error),
        ("NVRM: Getting peer0's postRxDetLinkMask failed!".into(), Warning),
        ("nvidia-modeset: ERROR: GPU:0: Error while waiting for GPU progress: 0".into(), Warning),
        (xid(154, "GPU recovery action changed from 0x0 (None) to 0x2 (OS Reboot)"), Error),
        (xid(94, "Contained: SM (0x1). RST: Yes, D-RST: No"), Error),
        (xid(94, "Contained: LTC RSTG (0x2, 0x1). RST: No, D-RST: Yes"), Error),
        (xid(94, "Contained: SM (0x1). RST: No, D-RST: No"), Info),
        (aer(gpu, "Unable to change power state from D3cold to D0, device inaccessible"), Error),
        (aer("vfio-pci 0000:18:00.0", "not ready 65535ms after bus reset; giving up"), Error),
        ("amdgpu: [powerplay] Failed to send message 0x7, response 0xffffffff".into(), Warning),
        (amd("*ERROR* IB test failed on comp_1.0.0 (-110)."), Error),
        (amd("*ERROR* IB test failed on uvd (-110)."), Info),
        (amd("resume of IP block <psp> failed -62"), Error),
        (nic("Fatal error 1 detected"), Error),
        (nic("synd 0x10: High temperature"), Info),
        (nic("Fatal error 1 detected").replace("5e:", "e1:"), Info),
        (aer(gpu, "PCIe Bus Error: severity=Uncorrected (Fatal), type=Inaccessible"), Error),
        (aer(gpu, "PCIe Bus Error: severity=Correctable, type=Physical Layer"), Info),
        (aer(gpu, "AER: aer_status: 0x00000040, aer_mask: 0x00000000"), Info),
        (aer(gpu, "AER: aer_uncor_severity: 0x00462030"), Warning),
        (
            aer("pcieport 0000:17:00.0", "AER: Uncorrected (Fatal) error received: 0000:18:00.0"),
            Error,
        ),
        (aer("nvme 0000:d8:00.0", "PCIe Bus Error: severity=Uncorrectable (Fatal), type=x"), Info),
    ] {
        let log = dmesg(&[QUIET, &message]);
        assert_eq!(levels(&log), [level], "{message}");
        let machine = with_log(if log.contains("amdgpu") { "mi250" } else { "v100" }, &log);
        let kept = reopened(&machine, CaptureOptions::default().redact(true));
        assert_eq!(findings(report(&kept)), logged(&log));
    }
}

#[test]
fn a_healthy_drivers_lines_are_no_faults() {
    let log = dmesg(&[
        &amd("socket: 0, die: 0, 0 uncorrectable hardware errors detected in total in umc block"),
        &amd("RAS: optional ras ta ucode is not available"),
        "NVRM: Assertion failed: (status == NV_OK) || (status == NV_ERR_GPU_IS_LOST)",
        "xhci_hcd 0000:f7:00.0: Unable to change power state from D3cold to D0, device inaccessible",
        "BUG: unable to handle page fault in amdgpu_job_run",
        "pcieport 0000:00:01.1: AER: enabled with IRQ 29",
        "pcieport 0000:00:01.1: DPC: error containment capabilities: Int Msg #0",
        &nic("firmware version: 28.39.1002"),
    ]);
    assert!(passes(&with_log("mi250", &log)));
}

#[test]
fn firmware_first_errors_have_the_severity_of_their_registers_or_their_record() {
    let registers = |status: &str| {
        dmesg(&[
            &format!("nvidia 0000:18:00.0: AER: aer_status: 0x{status}, aer_mask: 0x00000000"),
            "nvidia 0000:18:00.0: AER: aer_uncor_severity: 0x00462030",
        ])
    };
    assert_eq!(levels(&registers("00004000")), [Warning]);
    assert_eq!(levels(&registers("00000020")), [Error]);
    for (stated, level) in [("fatal", Error), ("recoverable", Warning), ("corrected", Info)] {
        let head = format!("{{1}}[Hardware Error]: event severity: {stated}");
        let log = dmesg(&[&head, "{1}[Hardware Error]:   device_id: 0000:18:00.0"]);
        assert_eq!(levels(&log), [level]);
    }
}

#[test]
fn a_cause_that_the_driver_states_is_quoted_with_a_remedy_that_fits() {
    let head =
        "NVRM: The NVIDIA GPU 0000:18:00.0 (PCI ID: 10de:2b85)\nNVRM: installed in this system";
    for (message, quote, remedy) in [
        (
            format!("{head} requires use of the NVIDIA open kernel modules."),
            "requires use of the NVIDIA open kernel modules",
            "open kernel modules",
        ),
        (
            format!("{head} is not supported by open\nNVRM: nvidia.ko because it does not include"),
            "not supported by open nvidia.ko",
            "proprietary",
        ),
        (
            format!("{head} is not supported by the\nNVRM: NVIDIA 470.1 driver release."),
            "is not supported by the NVIDIA",
            "driver release",
        ),
        (
            "NVRM: This PCI I/O region assigned to your NVIDIA device is invalid:\n\
             NVRM: BAR0 is 0M @ 0x0 (PCI:0000:18:00.0)"
                .into(),
            "I/O region assigned to your NVIDIA device is invalid",
            "Above 4G",
        ),
        (
            "NVRM: GPU 0000:18:00.0: GPU does not have the necessary power cables connected."
                .into(),
            "necessary power cables",
            "connect",
        ),
        (
            xid(78, "Guest driver is incompatible with host driver"),
            "Guest driver is incompatible with host driver",
            "guest driver",
        ),
    ] {
        let failed = "NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x22:0x56:884)";
        for message in [message.clone(), message.replace('\n', "\\x0a")] {
            let found = logged(&dmesg(&[&message, failed]));
            assert_eq!(found.len(), 1, "{found:?}");
            assert!(
                found[0].message.contains("GPU0") && found[0].message.contains(quote),
                "{found:?}"
            );
            assert!(found[0].remedy.contains(remedy) && !found[0].remedy.contains("replace"));
        }
    }
    let found = logged(&dmesg(&["NVRM: API mismatch: the client 'ZZjob' (pid 4242)\n\
        NVRM: has the version 580.82.07, but this kernel module has\n\
        NVRM: the version 580.65.06.  Please make sure that this"]));
    let message = &found[0].message;
    assert!(message.contains("580.82.07") && message.contains("580.65.06"), "{message}");
    assert!(found[0].severity == Error && !message.contains("ZZ"));
}

#[test]
fn a_fault_ends_only_with_its_own_cure() {
    let action = |from: &str, to: &str| {
        xid(154, &format!("GPU recovery action changed from 0x0 ({from}) to 0x1 ({to})"))
    };
    let hang = amd("ring gfx timeout, signaled seq=1, emitted seq=3");
    let unnamed_hang =
        "[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring gfx timeout, signaled seq=1";
    let (ras, reset) = (
        amd("1 uncorrectable hardware errors detected in umc block"),
        amd("GPU reset(2) succeeded!"),
    );
    let pcie = "nvidia 0000:18:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=x";
    let amd_load = "[drm] amdgpu kernel modesetting enabled.";
    let (dbe, failure) = (xid(48, "DBE"), nic("Fatal error 1 detected"));
    for (fault, later, is_cured) in [
        (&*dbe, LOAD, true),
        (&dbe, "-- Boot 0123456789abcdef --", true),
        (&dbe, amd_load, false),
        (&dbe, &action("GPU Reset Required", "None"), true),
        (&dbe, &action("GPU Reset Required", "None").replace(":18:", ":3b:"), false),
        (&dbe, &action("Drain P2P", "None"), false),
        (&xid(79, "lost"), &action("GPU Reset Required", "None"), false),
        (&action("None", "Drain P2P"), &action("Drain P2P", "None"), true),
        (&action("None", "Node Reboot Required"), LOAD, false),
        (pcie, LOAD, false),
        (&xid(64, "Row Remapper Error"), LOAD, false),
        (&failure, LOAD, false),
        (&failure, &nic("health recovery succeeded"), true),
        (&hang, &reset, true),
        (unnamed_hang, &reset, true),
        (&hang, &amd("Ring gfx reset succeeded"), true),
        (&hang, &amd("GPU reset succeeded, trying to resume"), false),
        (&hang, &reset.replace(":15:", ":16:"), false),
        (&ras, &reset, false),
        (&ras, LOAD, false),
        (&ras, amd_load, true),
    ] {
        assert_eq!(levels(&dmesg(&[fault, later])) == [Info], is_cured, "{fault}\n{later}");
        assert_ne!(levels(&dmesg(&[QUIET, later, fault]))[0], Info, "{later}\n{fault}");
    }
}

#[test]
fn the_load_that_found_a_gpu_lost_does_not_cure_it() {
    let lost = "[ 12.000000] NVRM: The NVIDIA GPU 0000:18:00.0\n\
                NVRM: (PCI ID: 10de:1db5) installed in this system has\n\
                NVRM: fallen off the bus and is not responding to commands.\n";
    let same_load = format!("{lost}[ 12.500000] {LOAD}\n");
    assert_eq!(levels(&same_load), [Error]);
    assert_eq!(levels(&format!("{same_load}[ 900.000000] {LOAD}\n")), [Info]);
    let alone = Machine::from_reader(same_load.as_bytes()).unwrap().topology().unwrap();
    assert_eq!(alone.gpus().next().unwrap().state(), Some(gputopo::GpuState::Lost));
}

#[test]
fn every_form_is_read_in_either_direction_and_leaks_nothing() {
    let fault = xid(79, "GPU has fallen off the bus.");
    for form in TIMED_FORMS {
        assert!(
            passes(&with_log("v100", &lines(form, &[QUIET; 4]).concat())),
            "{}",
            form(0, QUIET)
        );
        for (messages, level) in
            [([BOOT, QUIET, LOAD, &fault], Error), ([BOOT, &fault, QUIET, LOAD], Info)]
        {
            let mut lines = lines(form, &messages);
            for _ in 0..2 {
                assert_eq!(levels(&lines.concat()), [level], "{}", lines.concat());
                lines.reverse();
            }
            let kept = capture(&with_log("v100", &lines.concat()), CaptureOptions::default());
            let manifest = Tree::untar(&kept).text("gputopo-manifest.json");
            assert!(manifest.contains("Xid") && !manifest.contains("ZZ"), "{manifest}");
            assert!(!manifest.contains("pid="));
        }
    }
    let bare = format!("{BOOT}\nACPI: RSDP 0x0F6A10\nsmp: Brought up 1 node, 4 CPUs\n{LOAD}\n");
    assert!(passes(&with_log("v100", &bare)));
    assert_eq!(levels(&format!("{bare}{fault}\n")), [Error]);
}

#[test]
fn no_shuffle_of_a_log_with_clock_times_changes_its_verdict() {
    let fault = xid(48, "DBE");
    let config = Config { cases: 24, failure_persistence: None, ..Config::default() };
    for (messages, level) in [
        ([BOOT, LOAD, &fault, BOOT, LOAD, QUIET], Info),
        ([BOOT, LOAD, QUIET, BOOT, LOAD, &fault], Error),
    ] {
        let orders = Just(lines(TIMED_FORMS[5], &messages)).prop_shuffle();
        let seeded = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let outcome = TestRunner::new_with_rng(config.clone(), seeded).run(&orders, |lines| {
            prop_assert_eq!(levels(&lines.concat()), [level]);
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn a_boot_shows_across_a_new_year_and_in_a_falling_uptime() {
    let line = |time: &str, message: &str| format!("{time} node kernel: {message}\n");
    let fault = xid(48, "DBE");
    let (december, january) = ("Dec 31 23:00:00", "Jan  1 01:00:00");
    for (old, new, level) in [(&*fault, BOOT, Info), (BOOT, &fault, Error)] {
        assert_eq!(levels(&(line(december, old) + &line(january, new))), [level]);
        assert_eq!(levels(&(line(january, new) + &line(december, old))), [level]);
    }
    let before = line("Mar  1 10:00:00", &format!("[ 9.000000] {fault}"));
    let after = line("Mar  1 10:02:00", &format!("[ 4.000000] {QUIET}"));
    assert_eq!(levels(&format!("{before}{after}")), [Info]);
    let of_guest = format!("Mar  1 10:02:00 node qemu[77]: [ 0.000000] {BOOT}\n");
    assert_eq!(levels(&format!("{before}{of_guest}")), [Error]);
    let two_files = with_log("v100", &before).import(line("Mar  2 10:00:00", BOOT).as_bytes());
    assert_eq!(findings(report(&two_files.unwrap()))[0].severity, Info);
}

#[test]
fn a_log_of_several_hosts_is_refused_but_not_that_of_a_renamed_one() {
    let fault = xid(79, "lost");
    let log = |lines: &[(&str, &str, &str)]| -> String {
        let line =
            |(time, host, text): &(_, _, _)| format!("Mar  1 {time}:00 {host} kernel: {text}\n");
        lines.iter().map(line).collect()
    };
    for several in [
        log(&[("10:00", "n1", &fault), ("11:00", "n2", BOOT)]),
        log(&[("10:00", "n1", BOOT), ("10:01", "n1", &fault), ("10:02", "n2", LOAD)]),
        log(&[("10:00", "n1", &fault), ("11:00", "n2", BOOT), ("11:01", "n1", QUIET)]),
    ] {
        let error = Machine::example("v100").unwrap().import(several.as_bytes()).err().unwrap();
        assert!(error.to_string().contains("several hosts"), "{error}");
    }
    for first in ["localhost", "localhost.localdomain", "ubuntu", "n1.cluster"] {
        let one = log(&[("10:00", first, BOOT), ("10:01", "n1", LOAD), ("12:00", "n1", &fault)]);
        assert_eq!(levels(&one), [Error]);
    }
}

#[test]
fn a_clock_that_is_set_back_cures_nothing() {
    let fault = xid(79, "lost");
    let mut lines = [("18:00:00", 0, BOOT), ("18:00:05", 5, LOAD), ("12:00:00", 7200, &fault)];
    let plain = lines.map(|(time, _, text)| format!("Mar  1 {time} n1 kernel: {text}\n"));
    assert!(!passes(&with_log("v100", &plain.concat())));
    for _ in 0..2 {
        let log = lines
            .map(|(time, up, text)| format!("Mar  1 {time} n1 kernel: [{up}.000000] {text}\n"));
        assert_eq!(levels(&log.concat()), [Error]);
        lines.reverse();
    }
}

#[test]
fn a_memory_fault_is_not_blamed_on_the_program_or_mended_by_a_restart() {
    let contained = logged(&dmesg(&[&xid(94, "Contained: SM (0x1). RST: No, D-RST: No")]));
    assert!(contained[0].remedy.contains("the GPU's memory"), "{contained:?}");
    let not_remapped = logged(&dmesg(&[&xid(64, "Row Remapper Error"), BOOT]));
    assert!(not_remapped[0].remedy.contains("repairs no memory"), "{not_remapped:?}");
}

#[test]
fn a_log_passes_only_the_gpus_whose_faults_it_would_show() {
    let (of_nvidia, of_amd) = (dmesg(&[LOAD]), dmesg(&[&amd("MEM ECC is active.")]));
    let of_programs = "Jan  2 10:00:00 node systemd[1]: Started cron.\n";
    for (log, expected) in [
        (&*dmesg(&[QUIET]), [true, true]),
        (&format!("[<    0.000012>] {QUIET}\n"), [true, true]),
        (&format!("{BOOT}\n... version: 4\n"), [true, true]),
        (&format!("{BOOT}\n... 200 lines omitted\n"), [false, false]),
        (&of_nvidia, [true, false]),
        (&of_amd, [false, true]),
        ("-- No entries --\n", [false, false]),
        (of_programs, [false, false]),
        ("dmesg: read kernel buffer failed: Operation not permitted\n", [false, false]),
        (&(dmesg(&[QUIET, QUIET]) + "[...]\n"), [false, false]),
        (&dmesg(&[QUIET, "NVRM: Xid (PCI:0000:18"]), [false, false]),
    ] {
        let machines = ["v100", "mi250"].map(|example| with_log(example, log));
        assert_eq!(machines.each_ref().map(passes), expected, "{log}");
        let kept = machines.map(|machine| reopened(&machine, CaptureOptions::default()));
        assert_eq!(kept.each_ref().map(passes), expected, "{log}");
    }
}

#[test]
fn a_log_that_is_cut_inside_a_fault_does_not_pass() {
    let whole = dmesg(&[QUIET, QUIET]);
    assert!(passes(&with_log("mi250", whole.trim_end())));
    for fault in [xid(119, "Timeout"), amd("GPU reset(3) failed")] {
        let line = TIMED_FORMS[0](5, &fault);
        for end in (1..line.len()).step_by(3) {
            let machine = with_log("mi250", &(whole.clone() + &line[..end]));
            assert!(!passes(&machine), "{}", &line[..end]);
        }
    }
}

#[test]
fn only_its_time_shows_that_an_event_is_an_earlier_captures() {
    let fault = xid(48, "DBE");
    let since = |earlier: &str, now: &str| {
        let earlier = reopened(&with_log("v100", earlier), CaptureOptions::default());
        let topology = earlier.topology().unwrap();
        let options = Options::default()
            .since(&topology, earlier.health(&topology).unwrap(), &topology)
            .unwrap();
        findings(report_with(&with_log("v100", now), &options))[0].severity
    };
    for form in TIMED_FORMS {
        let log = lines(form, &[BOOT, &fault]).concat();
        assert_eq!(since(&log, &log), Info);
        assert_eq!(since(&log, &lines(form, &[BOOT, QUIET, &fault]).concat()), Error);
    }
    assert_eq!(since(&format!("{fault}\n"), &format!("{fault}\n")), Error);
}

#[test]
fn a_flood_of_faults_and_cures_is_kept_short_and_ends_as_the_log_does() {
    let (hang, reset) =
        (amd("qcm fence wait loop timeout expired"), amd("GPU reset(1) succeeded!"));
    let mut messages = [&*hang, &reset].repeat(5000);
    assert_eq!(levels(&dmesg(&messages)), [Info]);
    messages.push(&hang);
    let machine = with_log("mi250", &dmesg(&messages));
    assert_eq!(findings(report(&machine))[0].severity, Warning);
    let kept = Tree::untar(&capture(&machine, CaptureOptions::default()));
    assert!(kept.text("gputopo-manifest.json").matches("qcm fence").count() < 2500);
}

#[cfg(target_os = "linux")]
#[test]
fn a_live_machines_log_is_read_without_polling_and_captured_without_names() {
    let live = |messages: &[&str]| {
        let mut tree = Tree::testdata("v100");
        let root = tree.set("dev/kmsg", lines(TIMED_FORMS[9], messages).concat()).unpacked();
        (Machine::live_at(root.path()).unwrap().poll(false), root)
    };
    let (healthy, _root) = live(&[BOOT, LOAD]);
    assert!(passes(&healthy) && passes(&reopened(&healthy, CaptureOptions::default())));

    let (faulty, root) = live(&[BOOT, LOAD, &xid(48, "DBE")]);
    let found = findings(report(&faulty));
    assert_eq!(found[0].severity, Error);
    for options in [CaptureOptions::default(), CaptureOptions::default().redact(true)] {
        assert_eq!(findings(report(&reopened(&faulty, options))), found);
        assert!(!Tree::untar(&capture(&faulty, options)).text("dev/kmsg").contains("ZZ"));
    }

    // A container can link the name to another file.
    let path = root.path().join("dev/kmsg");
    std::fs::rename(&path, root.path().join("dev/console")).unwrap();
    std::os::unix::fs::symlink("console", path).unwrap();
    assert!(findings(report(&faulty)).is_empty() && !passes(&faulty));
}

#[test]
fn a_line_that_names_no_gpu_adds_nothing_to_one_that_does_and_calls_for_as_much() {
    let reset = "NVRM: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED]";
    let lost = "NVRM: Check failed: GPU lost from the bus [NV_ERR_GPU_IS_LOST]";
    for (number, unnamed, count) in
        [(79, reset, 1), (79, lost, 1), (119, reset, 1), (119, lost, 2), (13, reset, 2)]
    {
        assert_eq!(
            logged(&dmesg(&[&xid(number, "text"), unnamed])).len(),
            count,
            "{number} {unnamed}"
        );
    }
    assert_eq!(levels(&dmesg(&[&xid(79, "text"), BOOT, reset])), [Error, Info]);
}

#[test]
fn an_xids_remedy_and_its_quote_follow_what_the_driver_calls_for() {
    let calling = |action: &str| {
        let text = format!("GPU recovery action changed from 0x0 (None) to {action}");
        logged(&dmesg(&[&xid(154, &text)])).remove(0)
    };
    let reboot = calling("0x2 (Node Reboot Required)");
    assert!(reboot.remedy.starts_with("drain the node and reboot"), "{reboot:?}");
    assert!(reboot.message.contains("Node Reboot Required"), "{reboot:?}");
    assert!(calling("0x1 (GPU Reset Required)").remedy.contains("nvidia-smi -r"));
    assert!(!logged(&dmesg(&[&xid(48, "text")]))[0].message.contains('"'));
}

#[test]
fn the_start_of_a_reset_is_part_of_the_same_gpus_hang() {
    let (hang, reset) =
        (amd("ring sdma0 timeout, signaled seq=1, emitted seq=3"), amd("GPU reset begin!"));
    assert_eq!(levels(&dmesg(&[&hang, &reset])), [Warning]);
    assert_eq!(levels(&dmesg(&[&hang, &reset.replace("15:00", "18:00")])), [Warning; 2]);
    assert!(logged(&dmesg(&[&hang, &hang]))[0].message.contains("in 2 lines"));
}
