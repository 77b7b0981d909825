//! What a capture must not hold. Every planted name starts with `ZZ`.

use std::os::unix::fs::PermissionsExt;

use crate::common::{Run, Tree, V100_SAVED, command, run_on};

fn capture(input: &[u8], args: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("node.tar.gz");
    run_on(input, &format!("capture {args} -o {}", path.display())).ok();
    std::fs::read(path).unwrap()
}

/// Every path, link and file of a capture.
fn contents(archive: &[u8]) -> String {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut flate2::read::GzDecoder::new(archive), &mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).replace('\0', "")
}

#[track_caller]
fn assert_clean(archive: &[u8]) {
    let contents = contents(archive);
    if let Some(at) = contents.find("ZZ") {
        panic!("it holds {:.80}", &contents[at..]);
    }
}

fn testdata(path: &str) -> String {
    std::fs::read_to_string(path).unwrap()
}

const QUERY: &str = "\
Attached GPUs                             : 1
GPU 00000000:18:00.0
    Product Name                          : Tesla V100-SXM2-32GB
    Serial Number                         : 1654123000770
    GPU UUID                              : GPU-7e57da7a-0000-4000-8000-000000000018
    GPU PDI                               : 0xd52bae2e458244e2
    Module ID                             : 7
    Later Section
        Later Key                         : later-value
    Utilization
        Gpu                               : 93 %
    Fabric
        ClusterUUID                       : 7e57da7a-1111-4000-8000-000000000018
    Processes
        Process ID                        : 4242
            Name                          : /home/ZZuser/train --key ZZsecret
            Used GPU Memory               : 10 MiB
";

const ROCM: &str = "testdata/listings/rocm.txt";
const NUMACTL: &str = "available: 1 nodes (0)\nnode 0 cpus: 0 1\nnode 0 size: 1000 MB\n";
const IBSTAT: &str = "CA 'mlx5_0'\n\tPort 1:\n\t\tState: Active\n\t\tRate: 200\n";

#[test]
fn no_capture_keeps_the_prose_around_a_listing() {
    let prose = "Hi ZZname,\nStatus: urgent for ZZcustomer\nState: ZZtexas\nRate: ZZdollars\n\
                 Kernel version on ZZhost is 5.15\nnode ZZnode is the bad one\nName: ZZperson\n\
                 Memory at ZZsite is fine\nSerial Number: ZZticket\nLink: ZZurl\nNIC0 is in ZZrack\n\
                 GPU0 of ZZhost\n    Customer : ZZcustomer\nZZuser@ZZhost:~/ZZdir$ uptime\n";
    let lspci = testdata("testdata/listings/lspci.txt");
    for listing in [
        lspci.clone(),
        testdata(V100_SAVED).replace("$ ", "ZZuser@ZZhost:~$ "),
        testdata("testdata/listings/hwloc.xml")
            .replace("</topology>", "<!-- ZZnote --><note>ZZnote</note></topology>"),
        testdata("testdata/listings/nccl.xml").replace("</system>", "ZZtext</system>"),
        QUERY.into(),
        testdata(ROCM).replace("=== Temperature ===", "=== ZZhost ==="),
        "Failed to initialize NVML: Unknown Error on ZZhost\n".into(),
        format!("{NUMACTL}{IBSTAT}{lspci}"),
    ] {
        let archive = capture(format!("{prose}{listing}\n{prose}").as_bytes(), "--processes");
        assert_clean(&archive);
        assert_eq!(run_on(&archive, "list").out, run_on(listing.as_bytes(), "list").out);
        if !listing.contains('<') {
            let remarked = listing.replace('\n', "  # on ZZhost\n");
            assert_clean(&capture(remarked.as_bytes(), "--processes"));
        }
    }
}

#[test]
fn nvidia_smis_text_is_kept_and_its_processes_only_on_request() {
    let plain = contents(&capture(QUERY.as_bytes(), ""));
    for kept in ["1654123000770", "Module ID", "93 %", "Later Section", "later-value"] {
        assert!(plain.contains(kept), "{kept}");
    }
    assert!(!plain.contains("4242") && !plain.contains("train"));
    assert!(contents(&capture(QUERY.as_bytes(), "--processes")).contains(": train\\n"));
}

#[test]
fn redaction_keeps_only_the_fields_of_nvidia_smi_that_it_knows() {
    let xml = "<nvidia_smi_log><gpu id=\"00000000:18:00.0\" owner=\"ZZowner\">\
               <serial>1654123000770</serial><later_key>later-value</later_key>\
               <uuid>GPU-7e57da7a-0000-4000-8000-000000000018</uuid>\
               <utilization><gpu_util>93 %</gpu_util></utilization><processes><process_info><pid>7</pid>\
               <process_name>/ZZdir/train ZZsecret</process_name></process_info></processes></gpu>\
               </nvidia_smi_log>";
    for saved in [QUERY, xml] {
        assert_clean(&capture(saved.as_bytes(), "--processes"));
        let redacted = contents(&capture(saved.as_bytes(), "--redact --processes"));
        for identity in ["1654123000770", "7e57da7a", "d52bae2e", "later", "Later", "train"] {
            assert!(!redacted.contains(identity), "{identity} in {redacted}");
        }
        assert!(redacted.contains("93 %"));
    }
}

#[test]
fn rocms_output_is_kept_as_text_and_redaction_keeps_only_the_fields_that_it_knows() {
    let text = testdata(ROCM).replace("GPU0   N/A", "GPU0 serial 692251000770\nGPU0   N/A");
    let json = r#"{
        "card0": {"Unique ID": "0x7e57da7a000000a0", "Serial Number": "692251000770",
                  "Later Key": "later-value", "Temperature (Sensor edge) (C)": "41.0"},
        "system": {"PID4242": "train, 1", "(Topology) Weight between DRM devices 0 and 1": "15"}
    }"#;
    for saved in [&text, json] {
        let plain = contents(&capture(saved.as_bytes(), "--processes"));
        for kept in ["692251000770", "7e57da7a", "later-value", "41.0"] {
            assert!(plain.contains(kept), "{kept} is not in {plain}");
        }
        assert!(!plain.contains("4242") && !plain.contains("train"));
        let archive = capture(saved.as_bytes(), "--redact --processes");
        let redacted = contents(&archive);
        for identity in ["692251000770", "7e57da7a", "later", "Later", "train"] {
            assert!(!redacted.contains(identity), "{identity} in {redacted}");
        }
        assert!(redacted.contains("41.0"));
        assert_eq!(run_on(&archive, "matrix").out, run_on(saved.as_bytes(), "matrix").out);
    }
}

#[test]
fn redaction_keeps_only_the_xml_that_it_knows() {
    let devices = "<object type=\"OSDev\" name=\"ZZdisk\" osdev_type=\"0\" subtype=\"ZZkind\"/>\
                   <object type=\"OSDev\" name=\"ZZrdma\" osdev_type=\"3\"/><object type=\"Machine\"";
    let hwloc = testdata("testdata/listings/hwloc.xml")
        .replace(
            "<object type=\"Machine\"",
            "<object name=\"ZZhost\" asset=\"ZZtag\" type=\"Machine\"",
        )
        .replacen("</object>", &format!("{devices}/></object>"), 1);
    let nccl = testdata("testdata/listings/nccl.xml")
        .replace("<cpu ", "<cpu site=\"ZZsite\" ")
        .replace("mlx5_", "ZZrail");
    for xml in [hwloc, nccl] {
        assert!(contents(&capture(xml.as_bytes(), "")).contains("ZZ"));
        assert_clean(&capture(xml.as_bytes(), "--redact"));
    }
}

#[test]
fn a_chosen_rdma_name_has_one_stand_in_in_files_settings_and_listings() {
    let folder = tempfile::tempdir().unwrap();
    let [tree, saved, archive] = ["tree", "saved", "out"].map(|name| folder.path().join(name));
    std::fs::write(
        &tree,
        testdata("testdata/v100.tree").replace("mlx5_0", "ZZrail0").replace("mlx5_1", "ZZrail1"),
    )
    .unwrap();
    std::fs::write(&saved, testdata(V100_SAVED).replace("mlx5_", "ZZrail")).unwrap();
    let mut redact = command("capture --redact");
    Run::of(redact.arg("--from").arg(tree).arg("--with").arg(saved).arg("-o").arg(&archive), &[])
        .ok();
    let archive = std::fs::read(archive).unwrap();
    assert_clean(&archive);
    let matrix = run_on(&archive, "matrix --json").json();
    assert_eq!(matrix["cells"].as_array().unwrap().len(), 6);
}

#[test]
fn no_capture_keeps_who_built_the_driver_or_its_other_parameters() {
    let version = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.126.09  Release Build  (ZZuser@ZZhost)\n";
    let mut tree = Tree::testdata("v100");
    tree.set("proc/driver/nvidia/version", version)
        .set("proc/driver/nvidia/params", "NvLinkDisable: 1\nTemporaryFilePath: \"/ZZdir\"\n");
    let report = format!(
        "Start of NVIDIA bug report log file.\n{rule}\n*** /proc/driver/nvidia/version\n{version}\n{rule}\n\
         /usr/bin/nvidia-smi --query\n{QUERY}",
        rule = "_".repeat(44)
    );
    for input in [tree.tar(), report.into_bytes()] {
        let archive = capture(&input, "");
        assert_clean(&archive);
        assert!(contents(&archive).contains("580.126.09"));
    }
}

#[test]
fn a_capture_with_what_only_root_may_read_is_its_owners_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("node.tar.gz");
    let mode = |config_bytes: usize| {
        std::fs::write(&path, "").unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o664)).unwrap();
        let mut tree = Tree::testdata("v100");
        tree.set_config("18:00.0", vec![0; config_bytes]);
        tree.run(&format!("capture --force -o {}", path.display())).ok();
        path.metadata().unwrap().permissions().mode() & 0o777
    };
    assert_eq!([mode(64), mode(256)], [0o664, 0o600]);
}
