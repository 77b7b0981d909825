//! A capture gives the answers of its source, and holds nothing that it should not.

use std::path::PathBuf;

use gputopo::CaptureOptions;
use serde_json::{Value, json};

use crate::common::tree::{Entry, MANIFEST, capture, config_space};
use crate::common::{Run, Tree, V100_SAVED, command, each, questions, run_from};

struct Saved(tempfile::TempDir);

impl Saved {
    fn of(source: &Tree, args: &str) -> Self {
        let saved = Self(tempfile::tempdir().unwrap());
        source.run(&format!("capture {args} -o {}", saved.path().display())).ok();
        saved
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("node.tar.gz")
    }

    fn tree(&self) -> Tree {
        Tree::untar(&std::fs::read(self.path()).unwrap())
    }
}

fn manifest(tree: &Tree) -> Value {
    serde_json::from_str(&tree.text(MANIFEST)).unwrap()
}

#[test]
fn every_command_gives_the_same_answer_from_a_capture() {
    let mut damaged = Tree::testdata("mi210");
    damaged
        .set_pci("26:00.0", "power/runtime_status=suspended")
        .set_pci("43:00.0", "numa_node=x; aer_dev_fatal=TOTAL_ERR_FATAL 1");
    damaged
        .set("proc/self/status", "Cpus_allowed_list:\t0-5\nMems_allowed_list:\t0\n")
        .set_config("63:00.0", [0xff; 64]);
    let with = format!("--with {V100_SAVED}");
    for (source, with) in
        [(damaged, ""), (Tree::testdata("mi250"), ""), (Tree::testdata("v100"), &with[..])]
    {
        let saved = Saved::of(&source, &format!("--processes {with}"));
        assert!(saved.path().metadata().unwrap().len() < 300_000);
        for command in questions() {
            let (live, offline) =
                (source.run(&format!("{with} {command}")), run_from(saved.path(), command));
            assert_eq!(live.answer(), offline.answer(), "{command}");
        }
    }
}

#[test]
fn a_capture_holds_the_sources_own_bytes_and_links() {
    for name in ["mi210", "mi250", "v100"] {
        let source = Tree::testdata(name);
        let mut captured = Saved::of(&source, "--processes").tree();
        captured.remove(MANIFEST);
        captured.0.retain(|_, entry| *entry != Entry::Dir);
        assert!(captured.0.len() > 100);
        for (path, entry) in &captured.0 {
            assert_eq!(source.0.get(path), Some(entry), "{path}");
        }
    }
}

#[test]
fn a_hidden_node_stays_hidden_in_a_capture_of_a_capture() {
    let mut source = Tree::testdata("mi210");
    crate::discovery::hide(&mut source, 2);
    assert_eq!(Saved::of(&source, "").tree().json("list"), source.json("list"));
}

#[test]
fn not_collected_differs_from_absent() {
    let source = Tree::testdata("mi210");
    let without = Saved::of(&source, "").tree();
    assert_eq!(
        manifest(&without)["sections"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["health", "telemetry", "topology", "view"]
    );
    assert!(manifest(&without)["sections"]["topology"]["collected_at_unix"].as_u64().unwrap() > 0);
    assert!(!without.0.keys().any(|path| path.contains("4242")));
    without.run("procs").refused("--processes");
}

#[test]
fn unknown_sections_are_ignored_and_a_newer_format_is_refused() {
    let mut tree = Saved::of(&Tree::testdata("v100"), "").tree();
    let (clean, mut newer) = (tree.json("dump"), manifest(&tree));
    newer["sections"]["weather"] = json!({"collected_at_unix": "late", "rain": [1]});
    assert_eq!(tree.set(MANIFEST, newer.to_string()).json("dump"), clean);
    newer["format"] = json!(2);
    tree.set(MANIFEST, newer.to_string()).run("list").refused("snapshot format 2");
    tree.set(MANIFEST, "{").run("list").refused("damaged");
}

#[test]
fn serial_numbers_command_lines_and_sleeping_config_space_are_never_kept() {
    let mut source = Tree::testdata("mi210");
    let mut config = config_space(0);
    config[0x100..0x10c].copy_from_slice(b"\x03\0\x01\0SERIALNO");
    let [awake, asleep] =
        ["03:00.0", "26:00.0"].map(|address| format!("{}/config", source.pci(address)));
    source
        .set(&awake, &config)
        .set(&asleep, &config)
        .set_pci("26:00.0", "power/runtime_status=suspended")
        .set("proc/4242/cmdline", "python3 --token=secret");

    let saved = Saved::of(&source, "--processes").tree();
    config[0x104..0x10c].fill(0);
    assert_eq!(saved.bytes(&awake), config);
    assert!(!saved.0.contains_key(&asleep) && !saved.0.contains_key("proc/4242/cmdline"));
    assert!(Saved::of(&source, "--wake").tree().0.contains_key(&asleep));
}

#[test]
fn redaction_removes_identities_and_keeps_joins() {
    let with = format!("--with {V100_SAVED}");
    for (name, with, secrets) in [
        ("mi210", "", &["mi210", "python3", "a003", "40963", "17000000000000000210"][..]),
        ("v100", &with, &["v100", "7e57da7a"]),
    ] {
        let source = Tree::testdata(name);
        let redacted = Saved::of(&source, &format!("--redact --processes {with}")).tree();
        for (path, entry) in &redacted.0 {
            let text = if let Entry::File(bytes) = entry {
                String::from_utf8_lossy(bytes).into_owned()
            } else {
                format!("{entry:?}")
            };
            assert!(
                secrets.iter().all(|secret| !text.contains(secret) && !path.contains(secret)),
                "{path}: {text}"
            );
        }
        for command in ["matrix", "links", "check"] {
            assert_eq!(
                redacted.run(&format!("{command} --json")).answer(),
                source.run(&format!("{command} --json {with}")).answer(),
                "{command}"
            );
        }
        let uuids = each(&redacted.json("list")["gpus"], "/uuid");
        assert!(uuids[0].is_string() && uuids[0] != uuids[1]);
    }
}

#[test]
fn a_chosen_interface_name_is_redacted_even_where_only_a_link_has_it() {
    let mut tree = Tree::testdata("v100");
    let (nic, bond) = (tree.pci("5e:00.0"), "sys/devices/virtual/net/bond0");
    tree.set(format!("{nic}/net/acme0/uevent"), "")
        .link("sys/class/net/acme0", &format!("{nic}/net/acme0"))
        .link("sys/class/net/bond0", bond)
        .link(format!("{bond}/lower_acme0"), &format!("{nic}/net/acme0"))
        .link(format!("{bond}/lower_acme1"), &format!("{nic}/net/acme1"));
    let mentions =
        |args| String::from_utf8_lossy(&Saved::of(&tree, args).tree().tar()).into_owned();
    assert!(mentions("").contains("acme0") && mentions("").contains("acme1"));
    assert!(!mentions("--redact").contains("acme"));
}

#[test]
fn the_file_appears_whole_or_not_at_all_and_replaces_nothing() {
    let (source, dir) = (Tree::testdata("v100"), tempfile::tempdir().unwrap());
    let file = dir.path().join("out.tar.gz");
    let to_file = format!("capture -o {}", file.display());
    Tree::default().set("proc/cpuinfo", "").run(&to_file).refused("unknown");
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);

    std::fs::write(&file, "precious").unwrap();
    source.run(&to_file).refused("--force");
    assert_eq!(std::fs::read(&file).unwrap(), b"precious");
    source.run(&format!("{to_file} --force")).ok();
    assert_eq!(
        (run_from(&file, "dump").json(), dir.path().read_dir().unwrap().count()),
        (source.json("dump"), 1)
    );
    source.run(&format!("capture --force -o {}", dir.path().display())).refused("no regular file");
}

#[test]
fn standard_output_carries_the_same_archive_as_the_library_writes() {
    let piped = command("capture -o - --from testdata/v100.tree").output().unwrap().stdout;
    let called =
        capture(&gputopo::Machine::open("testdata/v100.tree").unwrap(), CaptureOptions::default());
    assert_eq!(Tree::untar(&piped).remove(MANIFEST), Tree::untar(&called).remove(MANIFEST));
}

#[test]
#[cfg(target_os = "linux")]
fn the_view_is_the_capturing_processes_and_never_the_analysts() {
    let live = command("capture -o -")
        .env("ROCR_VISIBLE_DEVICES", "1,0")
        .env("TOKEN", "secret")
        .output()
        .unwrap()
        .stdout;
    assert_eq!(
        manifest(&Tree::untar(&live))["sections"]["view"]["variables"],
        json!({"ROCR_VISIBLE_DEVICES": "1,0"})
    );
    let (own, kept) = (
        gputopo::Machine::live().view().unwrap(),
        gputopo::Machine::from_reader(&live[..]).unwrap().view().unwrap(),
    );
    assert!(
        kept.cpus().is_some() && (kept.cpus(), kept.privileged()) == (own.cpus(), own.privileged())
    );

    let plan = Run::of(
        command("plan --json --from testdata/mi210.tree").env("ROCR_VISIBLE_DEVICES", "1"),
        &[],
    )
    .json();
    assert_eq!(plan["ranks"].as_array().unwrap().len(), 8);
}

#[test]
fn redaction_takes_chosen_names_unknown_lines_and_vendor_bytes() {
    let mut tree = Tree::testdata("v100");
    let information = "proc/driver/nvidia/gpus/0000:18:00.0/information";
    let mut config = crate::common::tree::config_space(0);
    config[0x100..0x110]
        .copy_from_slice(b"\x0b\x00\x01\x00\x00\x00\x00\x01acme-corp"[..16].try_into().unwrap());
    tree.set(information, tree.text(information) + "Asset Tag: acme-17\n")
        .set_config("18:00.0", config);
    tree.0.insert(format!("{}/net/acme-storage", tree.pci("5e:00.0")), Entry::Dir);
    let holds_secret = |redact| {
        let kept = Tree::untar(&capture(
            &tree.machine().unwrap(),
            gputopo::CaptureOptions::default().redact(redact),
        ));
        kept.tar().windows(4).filter(|bytes| bytes == b"acme").count()
    };
    assert_eq!([holds_secret(false), holds_secret(true)], [3, 0]);
}

#[test]
fn capture_replaces_a_links_target_and_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let dir = tempfile::tempdir().unwrap();
    let (file, link) = (dir.path().join("file"), dir.path().join("link"));
    std::fs::write(&file, "old").unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    Tree::testdata("v100").run(&format!("capture --force -o {}", link.display())).ok();
    let written = file.metadata().unwrap();
    assert!(
        link.is_symlink() && written.len() > 3 && written.permissions().mode() & 0o777 == 0o600
    );
}
