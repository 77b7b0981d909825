//! What captures keep of other people's files.

use std::io::Read;
use std::path::Path;

use crate::common::{corpus, run_from};

fn capture(source: &Path, args: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    run_from(source, &format!("capture --force {args} -o {}", file.path().display())).ok();
    file
}

fn contents(capture: &Path) -> String {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(capture).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn planted_identities_are_not_kept() {
    for (path, args) in [
        ("verdicts/lspci-in-mail.txt", ""),
        ("verdicts/lspci-in-mail.txt", "--redact"),
        ("verdicts/hwloc-names.xml", "--redact"),
        ("listings/bug-report/rtx3060-580.log.gz", ""),
    ] {
        let kept = contents(capture(&corpus(path), args).path());
        for planted in ["ZZ", "10.9.8.7", "5e-c2-e7", "5ec2e7", "dvs-builder"] {
            assert!(!kept.contains(planted), "{path} {args}: {planted}");
        }
        assert!(args.is_empty() || !kept.contains("SECRETSERIAL"), "{path}");
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn load_ecc_mode_and_serials_are_kept_unless_redacted() {
    let source = corpus("verdicts/smi-gen1-busy.txt");
    let plain = contents(capture(&source, "").path());
    let redacted = contents(capture(&source, "--redact").path());
    for kept in ["100 %", "ECC Mode", "Module ID"] {
        assert!(plain.contains(kept) && redacted.contains(kept), "{kept}");
    }
    assert!(plain.contains("1654123000770") && !redacted.contains("1654123000770"));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_capture_of_each_listing_answers_as_the_listing_does() {
    let folders = [
        "nvidia-smi/query",
        "nvidia-smi/nvlink",
        "listings/nvidia",
        "listings/topo-m",
        "listings/lspci",
    ];
    let mut compared = 0;
    for entry in folders.iter().flat_map(|folder| corpus(folder).read_dir().unwrap()) {
        let source = entry.unwrap().path();
        if run_from(&source, "dump").code != 0 {
            continue;
        }
        let captured = capture(&source, "");
        for (command, key) in [("dump", "gpus"), ("check --json", "passed")] {
            let (ours, theirs) = (run_from(&source, command), run_from(captured.path(), command));
            assert_eq!(ours.code, theirs.code, "{command} of {}", source.display());
            if !ours.out.is_empty() {
                assert_eq!(
                    ours.json()[key],
                    theirs.json()[key],
                    "{command} of {}",
                    source.display()
                );
            }
        }
        compared += 1;
    }
    assert!(compared > 50, "{compared}");
}
