//! Archives as people make them give the answer that a clean one gives.

use std::io::Write;

use tar::EntryType;

use crate::common::tree::{Entry, KFD, append};
use crate::common::{Tree, gzip, run_from, run_on, shell};

type Compress = fn(&[u8]) -> Vec<u8>;

const FORMATS: [(&str, Compress); 4] = [
    ("gzip", gzip),
    ("bzip2", |bytes| {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
    }),
    ("xz", |bytes| {
        let mut encoder =
            lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }),
    ("zstd", |bytes| {
        ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
    }),
];

fn dump(archive: &[u8]) -> String {
    run_on(archive, "dump").ok()
}

#[test]
fn every_compression_is_told_by_content_in_one_member_or_many() {
    let tree = Tree::testdata("v100");
    let (tar, clean) = (tree.tar(), run_from(tree.unpacked().path(), "dump").ok());
    assert_eq!(dump(&tar), clean);
    for (name, compress) in FORMATS {
        assert_eq!(dump(&compress(&tar)), clean, "{name}");
        assert_eq!(
            dump(&tar.chunks(tar.len() / 3).flat_map(compress).collect::<Vec<_>>()),
            clean,
            "{name} in members"
        );
        assert_eq!(dump(&[compress(&tar), vec![0; 1024]].concat()), clean, "{name}, padded");
    }
}

#[test]
fn a_cut_or_damaged_archive_is_never_half_believed() {
    let tar = Tree::testdata("v100").tar();
    // Also at a boundary between entries, where only the end marker is missing.
    for length in [1024, tar.len() / 2 + 7, tar.len() - 1024] {
        run_on(&tar[..length], "list").refused("cut off");
        run_on(&gzip(&tar[..length]), "list").refused("cut off");
    }
    for (_, compress) in FORMATS {
        let whole = compress(&tar);
        run_on(&whole[..whole.len() / 2], "list").refused("cut off");
        run_on(&whole[..whole.len() - 2], "list").refused("cut off");
    }
    let mut flipped = gzip(&tar);
    let checksum = flipped.len() - 6;
    flipped[checksum] ^= 1;
    run_on(&flipped, "list").refused("damaged");
}

#[test]
fn prefixes_and_long_names_change_nothing() {
    let tree = Tree::testdata("mi210");
    let clean = dump(&tree.tar());
    for prefix in
        ["./", "/", "node17/", "./tmp/support case/node17/", &format!("{}/", "long".repeat(50))]
    {
        assert_eq!(
            dump(&tree.renamed(|path| Some(format!("{prefix}{path}"))).tar()),
            clean,
            "{prefix}"
        );
    }
}

#[test]
fn an_archive_made_inside_sys_loads() {
    let mut tree = Tree::testdata("mi210");
    tree.remove("proc");
    assert_eq!(
        dump(&tree.renamed(|path| Some(format!("./{}", path.strip_prefix("sys/")?))).tar()),
        dump(&tree.tar())
    );
}

#[test]
fn nul_padding_crlf_and_macos_entries_change_nothing() {
    let tree = Tree::testdata("mi210");
    let changed = |change: fn(&[u8]) -> Vec<u8>| {
        let mut copy = tree.clone();
        for (path, entry) in &tree.0 {
            if let (Entry::File(bytes), Some((dir, name))) = (entry, path.rsplit_once('/')) {
                copy.set(path, change(bytes))
                    .set(format!("{dir}/._{name}"), b"\0\x05\x16\x07")
                    .set(format!("__MACOSX/{path}"), "");
            }
        }
        dump(&copy.tar())
    };
    assert_eq!(changed(|bytes| [bytes, &vec![0; 4096 - bytes.len()]].concat()), dump(&tree.tar()));
    assert_eq!(
        changed(|bytes| String::from_utf8_lossy(bytes).replace('\n', "\r\n").into()),
        dump(&tree.tar())
    );
}

#[test]
fn hard_links_stand_for_their_files() {
    let tree = Tree::testdata("mi210");
    let (mut tar, mut first_names) =
        (tar::Builder::new(Vec::new()), std::collections::HashMap::new());
    for (path, entry) in &tree.0 {
        match entry {
            Entry::File(bytes) if *first_names.entry(bytes).or_insert(path) != path => {
                append(&mut tar, EntryType::Link, path, &[], first_names[bytes])
            }
            _ => Tree([(path.clone(), entry.clone())].into()).append_to(&mut tar),
        }
    }
    assert_eq!(dump(&tar.into_inner().unwrap()), dump(&tree.tar()));
}

#[test]
fn procfs_files_that_gnu_tar_emptied_cost_only_what_they_held() {
    let mut tree = Tree::testdata("v100");
    let gpu =
        &tree.set("proc/driver/nvidia/gpus/0000:18:00.0/information", "").json("list")["gpus"][0];
    assert_eq!(
        serde_json::json!([gpu["arch"], gpu["state"], gpu["uuid"], gpu["minor"]]),
        serde_json::json!(["sm_70", "ready", null, null])
    );
}

#[test]
fn several_machines_and_sosreports_are_named_for_what_they_are() {
    let tree = Tree::testdata("v100");
    let mut both = tree.renamed(|path| Some(format!("a/{path}")));
    both.0.extend(tree.renamed(|path| Some(format!("b/{path}"))).0);
    both.run("list").refused("several machines (a, b)");

    let mut sos =
        tree.renamed(|path| (!path.contains("pci")).then(|| format!("sosreport-n1/{path}")));
    let run = sos.set("sosreport-n1/sos_commands/pci/lspci", "").run("list --json");
    assert!(
        run.json()["gpus"].as_array().unwrap().len() == 4 && run.err.contains("sosreport"),
        "{run:?}"
    );
    sos.remove("sosreport-n1/proc/driver").run("list").refused("sosreport");
}

#[test]
fn links_and_special_files_reach_nothing_outside_the_root() {
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(outside.path().join("numa_node"), "7").unwrap();
    let secret = format!("{}/numa_node", outside.path().display());
    let mut tree = Tree::testdata("v100");
    let files = ["18", "3b", "86", "af"]
        .map(|bus| format!("{}/numa_node", tree.pci(format!("{bus}:00.0"))));
    for (file, target) in files.iter().zip([
        secret.clone(),
        format!("{}{secret}", "../".repeat(40)),
        "numa_node".into(),
    ]) {
        tree.0.insert(file.clone(), Entry::Link(target));
    }
    tree.remove(&files[3]);

    let dir = tree.unpacked();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(dir.path().join(&files[3]))
            .status()
            .unwrap()
            .success()
    );
    let mut tar = tar::Builder::new(Vec::new());
    tree.append_to(&mut tar);
    append(&mut tar, EntryType::Fifo, &files[3], &[], "");
    append(&mut tar, EntryType::Regular, &format!("sys/../../{}", files[3]), b"7", "");
    for run in
        [run_from(dir.path(), "list --json"), run_on(&tar.into_inner().unwrap(), "list --json")]
    {
        assert!(
            crate::common::each(&run.json()["gpus"], "/numa_node")
                .as_array()
                .unwrap()
                .iter()
                .all(|node| node != 7),
            "{run:?}"
        );
        assert!(run.err.contains("link depth") && run.err.contains("regular file"), "{}", run.err);
    }
}

#[test]
fn a_link_from_a_file_to_a_directory_costs_only_that_file_in_a_capture_too() {
    let mut tree = Tree::testdata("mi210");
    tree.link(format!("{}/numa_node", tree.pci("03:00.0")), &format!("{KFD}/7/io_links"));
    crate::common::invariants::of_capture(&tree.machine().unwrap());
}

#[test]
fn absolute_links_resolve_inside_the_root() {
    let tree = Tree::testdata("v100");
    let mut absolute = tree.clone();
    absolute.0.insert(
        "sys/bus/pci/devices/0000:18:00.0".into(),
        Entry::Link(format!("/{}/", tree.pci("18:00.0"))),
    );
    assert_eq!(run_from(absolute.unpacked().path(), "dump").ok(), dump(&tree.tar()));
}

#[test]
fn each_format_of_gnu_tar_gives_one_answer_wherever_its_members_fall() {
    let mut tree = Tree::testdata("mi210");
    let clean = dump(&tree.tar());
    // These push members across the reader's buffer, and a directory past its unindexed size.
    for number in 0..40 {
        tree.set(format!("sys/devices/note{number}"), vec![b'x'; number * 700]);
    }
    let dir = tree.unpacked();
    let hole = std::fs::File::create(dir.path().join("sys/a-hole")).unwrap();
    hole.set_len(1 << 20).unwrap();
    for format in ["gnu", "gnu --sparse", "posix", "posix --sparse", "oldgnu"] {
        let archive = tempfile::NamedTempFile::new().unwrap();
        let (to, from) = (archive.path().display(), dir.path().display());
        shell(&format!("tar --sort=name --format={format} -cf {to} -C {from} .")).ok();
        assert_eq!(run_from(archive.path(), "dump").ok(), clean, "{format}");
    }
}

#[test]
fn a_mishap_in_archiving_is_named() {
    let tree = Tree::testdata("v100");
    run_on(&[tree.tar(), tree.tar()].concat(), "list").refused("several machines");
    assert_eq!(
        run_on(&gzip(tree.run("dump").ok().as_bytes()), "matrix").ok(),
        tree.run("matrix").ok()
    );
    let mut plain_files = tree.clone();
    plain_files.0.retain(|_, entry| matches!(entry, Entry::File(_)));
    assert!(plain_files.run("list").err.contains("no symbolic links"));
}
