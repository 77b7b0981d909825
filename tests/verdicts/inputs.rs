//! Partial input.

use serde_json::{Value, json};

use crate::common::{Run, corpus, each, run_from, run_on, shell};

fn answer(file: &str, args: &str) -> Run {
    run_from(corpus(file), &format!("{args} --json"))
}

fn gpus(file: &str, key: &str) -> Value {
    each(&answer(file, "list").json()["gpus"], key)
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_file_that_is_cut_off_is_named_and_earns_no_ok() {
    for file in ["verdicts/bug-report-cut.log.gz", "verdicts/lspci-cut.txt"] {
        let run = answer(file, "check");
        let input = &run.json()["inputs"][0];
        assert_eq!((run.code, &input["status"]), (2, &json!("partial")), "{file}");
        assert!(input["path"].as_str().unwrap().ends_with(file));
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn whole_files_are_read_with_or_without_their_last_line_end() {
    let mut count = 0;
    for folder in ["amd-text", "bug-report", "hwloc-xml", "lspci", "nccl-xml"] {
        for entry in corpus("listings").join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let bytes = std::fs::read(&path).unwrap();
            let is_text = folder != "bug-report";
            for form in [&bytes[..], if is_text { bytes.trim_ascii_end() } else { &bytes }] {
                let run = run_on(form, "check --json");
                // The rest are refused: sensor readings, graphs, and what scripts read of the files.
                if run.out.is_empty() {
                    continue;
                }
                assert_eq!(each(&run.json()["inputs"], "/status"), json!(["read"]), "{path:?}");
                count += 1;
            }
        }
    }
    assert!(count > 120, "{count}");
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_log_in_a_subfolder_is_found_packed_and_unpacked() {
    let (zip, folder) = (corpus("verdicts/ticket-subfolder.zip"), tempfile::tempdir().unwrap());
    zip::ZipArchive::new(std::fs::File::open(&zip).unwrap()).unwrap().extract(&folder).unwrap();
    for ticket in [&zip, folder.path()] {
        let run = run_from(ticket, "check --json");
        assert!(run.code == 1 && run.json()["findings"].to_string().contains("79"), "{run:?}");
        assert_eq!(each(&run.json()["inputs"], "/status"), json!(["read", "read"]));
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_sosreports_long_dmesg_is_read() {
    let work = tempfile::tempdir().unwrap();
    let script = format!(
        "cd {}; mkdir -p sos/sos_commands/{{pci,kernel}}; cd sos/sos_commands; cp {} pci/lspci_-nnvv
         yes '[    1.000000] {}' | head -n 34000 | cat - {} > kernel/dmesg; cd ../..; tar cf sos.tar sos",
        work.path().display(),
        corpus("listings/lspci/rtx4070x3-offbus.nnDvvvxxxx.txt").display(),
        "usb ".repeat(250),
        corpus("listings/nvidia/xid-rtx4070x3-offbus-535.txt").display(),
    );
    shell(&script).ok();
    for name in ["sos", "sos.tar"] {
        let run = run_from(work.path().join(name), "check --json");
        assert!(run.json()["findings"].to_string().contains("Xid 79"), "{run:?}");
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn utf16_loses_no_gpu() {
    assert_eq!(gpus("verdicts/lspci-8gpus-utf16.txt", "/address").as_array().unwrap().len(), 8);
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_posters_remarks_and_elisions_are_no_output() {
    let run = answer("pastes/lspci/mi300x-gim.txt", "check");
    assert_eq!(run.code, 0, "{run:?}");
    assert_eq!(gpus("pastes/rocminfo/stas-mi300x.txt", "/model"), json!(["AMD Instinct MI300X"]));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_prefix_changes_no_verdict() {
    let findings = |file| answer(file, "check").json()["findings"].take();
    let expected = findings("faults/smi-gpu2-nvlinks-dead.txt");
    assert_ne!(expected, json!([]));
    assert_eq!(findings("verdicts/smi-timestamped.txt"), expected);
    let states = gpus("verdicts/log-pod-prefix.txt", "/state");
    assert_eq!(states.as_array().unwrap().iter().filter(|state| *state == "lost").count(), 1);
}
