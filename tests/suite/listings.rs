//! Other tools' output, on small files whose right answers are plain to read.

use serde_json::json;

use crate::common::{Tree, each, gzip, invariants, questions, run, run_from, run_on};

const FILES: [&str; 4] = ["lspci.txt", "hwloc.xml", "nccl.xml", "dmesg.txt"];

fn text(name: &str) -> String {
    std::fs::read_to_string(format!("testdata/listings/{name}")).unwrap()
}

fn answer(input: &str, args: &str) -> serde_json::Value {
    run_on(input.as_bytes(), &format!("{args} --json")).json()
}

fn bug_report() -> String {
    let rule = "\n____________________________________________\n\n";
    let sections = [
        "Start of NVIDIA bug report log file.\nuname: Linux secret-host 6.1.0 x86_64".into(),
        "/usr/bin/env\nUSER=secret-user".into(),
        format!("/usr/bin/lspci -nnvvv\n{}", text("lspci.txt")),
        format!("dmesg:\n{}", text("dmesg.txt")),
        "End of NVIDIA bug report log file.\n".into(),
    ];
    sections.join(rule)
}

#[test]
fn lspci_gives_the_tree_links_and_capable_adapters() {
    let lspci = text("lspci.txt");
    assert_eq!(answer(&lspci, "matrix")["cells"][0][1]["pci"], "PIX");
    let list = answer(&lspci, "list");
    assert_eq!(each(&list["nics"], "/label"), json!(["0000:04:00.0"]));
    assert_eq!(list["nics"][0]["basis"], "inferred");
    assert!(list["warnings"][0]["message"].as_str().unwrap().contains("ask for"));
    assert_eq!(answer(&lspci, "check")["findings"][0]["id"], "link-width");

    let headings: String =
        lspci.split_inclusive('\n').filter(|line| !line.starts_with('\t')).collect();
    assert_eq!(answer(&headings, "matrix")["cells"][0][1]["pci"], json!(null));
}

#[test]
fn xml_gives_what_it_shows_and_no_invented_address() {
    assert_eq!(answer(&text("hwloc.xml"), "matrix")["cells"][0][1]["pci"], "PHB");
    let matrix = answer(&text("nccl.xml"), "matrix");
    assert_eq!(each(&matrix["cells"][0], "/pci"), json!(["X", "SYS", "PIX"]));
    assert_eq!(matrix["cells"][0][1]["link"]["count"], 12);
    for args in ["dump", "tree --all", "path GPU0 mlx5_0", "export dot"] {
        assert!(!run_from("testdata/listings/nccl.xml", args).ok().contains("ffff:"));
    }
}

#[test]
fn xml_expands_no_entity() {
    let xml = text("hwloc.xml")
        .replace("SYSTEM \"hwloc2.dtd\"", "[<!ENTITY e SYSTEM \"Cargo.toml\">]")
        .replace("secret-host", "&e;");
    run_on(xml.as_bytes(), "list").refused("damaged");
}

#[test]
fn a_file_as_it_is_sent_reads_as_a_clean_one() {
    for name in FILES {
        let clean = text(name);
        let pasted = format!(
            "admin@node:~$ cat saved\r\n{}\r\n",
            clean.replace('\n', "\r\n").replace('\t', "        ")
        );
        for sent in [pasted.into_bytes(), gzip(clean.as_bytes())] {
            assert_eq!(
                run_on(&sent, "dump").json(),
                run_on(clean.as_bytes(), "dump").json(),
                "{name}"
            );
        }
    }
}

#[test]
fn a_folder_or_a_zip_file_joins_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in ["dmesg.txt", "lspci.txt"] {
        std::fs::write(folder.path().join(name), text(name)).unwrap();
        zip.start_file(format!("ticket/{name}"), zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, text(name).as_bytes()).unwrap();
    }
    let list = run_from(folder.path(), "list --json").json();
    assert_eq!(list["gpus"][0]["state"], "lost");
    assert_eq!(run_on(&zip.finish().unwrap().into_inner(), "list --json").json(), list);
}

#[test]
fn a_capture_answers_as_its_listing_and_redaction_leaves_no_identity() {
    for input in FILES.map(text).into_iter().chain([bug_report()]) {
        let machine = gputopo::Machine::from_reader(input.as_bytes()).unwrap();
        invariants::of_machine(&machine);
        invariants::of_capture(&machine);
        let redacted =
            crate::common::tree::capture(&machine, gputopo::CaptureOptions::default().redact(true));
        let manifest = Tree::untar(&redacted).text("gputopo-manifest.json").to_lowercase();
        assert!(
            !manifest.contains("secret") && !manifest.replace('-', "").contains("5ec2e7"),
            "{manifest}"
        );
        for args in ["matrix", "check"] {
            assert_eq!(run_on(&redacted, args).out, run_on(input.as_bytes(), args).out);
        }
        for args in questions() {
            assert!(run_on(input.as_bytes(), args).code <= 2, "{args}");
        }
    }
}

#[test]
fn a_bug_report_joins_its_sections() {
    let list = answer(&bug_report(), "list");
    assert_eq!(list["gpus"][0]["state"], "lost");
    assert_eq!(list["gpus"][0]["numa_node"], 0);
    assert_eq!(answer(&bug_report().replace('\n', "\r"), "list"), list);
}

#[test]
fn another_machine_or_a_related_file_is_refused_by_name() {
    for name in &FILES[..3] {
        run(&format!("list --from testdata/v100.tree --with testdata/listings/{name}"))
            .refused("is not of this machine");
    }
    run_on(b"<graphs version=\"1\"><graph id=\"0\"/></graphs>", "list").refused("NCCL graph file");
}

#[test]
fn a_bug_report_is_not_merged_into_another_machine() {
    Tree::testdata("v100").run_with(&bug_report(), "list").refused("is not of this machine");
    for ours in [bug_report(), text("lspci.txt")] {
        let saved = tempfile::NamedTempFile::new().unwrap();
        let beside = |theirs: &str| {
            std::fs::write(&saved, theirs).unwrap();
            run_on(ours.as_bytes(), &format!("list --with {}", saved.path().display()))
        };
        beside(&ours).ok();
        beside(&ours.replace("03:00", "05:00")).refused("it has no GPU at 0000:05:00.0");
    }
}

#[test]
fn a_cloud_vendors_file_may_name_a_few_gpus_that_the_instance_lacks() {
    let file = |buses: &[&str]| {
        let gpus: String = buses
            .iter()
            .map(|bus| format!("<pci busid=\"0000:{bus}:00.0\" class=\"0x030200\"/>"))
            .collect();
        format!(
            "<system version=\"1\"><cpu numaid=\"0\"><pci busid=\"ffff:ff:01.0\" class=\"0x060400\">{gpus}</pci></cpu></system>"
        )
    };
    let tree = Tree::testdata("v100");
    let list = tree.run_with(&file(&["18", "3b", "e0"]), "list --json").json();
    assert_eq!(list["gpus"].as_array().unwrap().len(), 4);
    tree.run_with(&file(&["18", "e0"]), "list").refused("no GPU at 0000:e0:00.0");
}

#[test]
fn the_gaps_name_only_the_fabric_of_the_gpus_own_vendor() {
    let warnings = |product: &str| {
        let card = |bus| format!("{bus}:00.0 VGA compatible controller [0300]: {product}\n");
        answer(&(card("03") + &card("07")), "matrix")["warnings"].to_string()
    };
    assert!(warnings("NVIDIA Corporation GA102 [GeForce RTX 3090] [10de:2204]").contains("NVLink"));
    let intel = warnings("Intel Corporation DG2 [Arc A770] [8086:56a0]");
    assert!(intel.contains("cannot show") && !intel.contains("NVLink"), "{intel}");
}

#[test]
fn hwloc_states_a_ports_state_by_its_number() {
    let xml = std::fs::read_to_string("testdata/listings/hwloc.xml").unwrap();
    for (number, state) in [(4, "active"), (1, "down")] {
        let port = format!(r#"osdev_type="3"><info name="Port1State" value="{number}"/></object>"#);
        let list = run_on(xml.replace(r#"osdev_type="3"/>"#, &port).as_bytes(), "list --json");
        assert_eq!(list.json()["nics"][0]["ports"][0]["state"], state);
    }
}
