//! Real sizes load, and input past a limit is refused by name.

use std::io::Read;

use gputopo::testing::{Model, Server};
use gputopo::{ErrorKind, Files, Machine};
use tar::EntryType;

use crate::common::tree::append;
use crate::common::{Tree, gzip, run_on};

#[track_caller]
fn assert_limit(result: Result<Machine, gputopo::Error>, name: &str) {
    let error = result.and_then(|machine| machine.topology()).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(name), "{error}");
}

#[test]
fn four_thousand_functions_and_eight_thousand_cpus_load() {
    let server =
        Server::new(Model::V100Pcie).sockets(16).cores_per_socket(256).functions_per_cpu(256);
    let topology = server.machine().unwrap().topology().unwrap();
    assert!(topology.functions().count() > 4096 && topology.warnings().is_empty());
    assert_eq!((topology.cpus().unwrap().len(), topology.packages().unwrap().len()), (8192, 16));
}

#[test]
fn an_entry_that_claims_too_much_is_refused_before_it_is_read() {
    let mut header = tar::Header::new_gnu();
    header.set_path("sys/core").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    assert_limit(Machine::from_reader(header.as_bytes().chain(std::io::repeat(0))), "archive size");

    header.set_entry_type(EntryType::GNULongName);
    header.set_cksum();
    assert_limit(
        Machine::from_reader(header.as_bytes().chain(std::io::repeat(b'a'))),
        "archive header size",
    );
}

/// `block`, again and again.
struct Endless(Vec<u8>, usize);

impl Read for Endless {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = (&self.0[self.1..]).read(buffer)?;
        self.1 = (self.1 + count) % self.0.len();
        Ok(count)
    }
}

#[test]
fn endless_input_is_refused() {
    let mut tar = tar::Builder::new(Vec::new());
    append(&mut tar, EntryType::Directory, "a", &[], "");
    assert_limit(Machine::from_reader(Endless(tar.get_ref().repeat(64), 0)), "entry count");
    assert_limit(Machine::from_reader(Endless(gzip(&[]), 0)), "compressed member count");
    assert_limit(Machine::from_reader(std::io::repeat(b'y')), "text input size");
}

#[test]
fn a_zstd_frame_may_not_ask_for_a_huge_window() {
    run_on(&[0x28, 0xb5, 0x2f, 0xfd, 0, 0xa8, 1, 0, 0], "list").refused("decompression window");
}

#[test]
fn retained_bytes_and_paths_are_bounded() {
    let (mut files, megabyte) = (Files::new(), vec![b'1'; 1 << 20]);
    (0..200).for_each(|at| _ = files.file(&format!("sys/bus/pci/{at}/class"), &megabyte));
    assert_limit(Machine::from_files(files), "retained bytes");
    assert_limit(Tree::default().set("a/".repeat(300), "").machine(), "path depth");
    assert_limit(Tree::default().set("a".repeat(5000), "").machine(), "path length");
}

#[test]
fn too_many_functions_are_refused() {
    let mut files = Files::new();
    (0..40_000).for_each(|domain| {
        _ = files.link(&format!("sys/bus/pci/devices/{domain:04x}:00:00.0"), "x")
    });
    assert_limit(Machine::from_files(files), "PCI function count");
}

#[test]
fn a_huge_file_or_id_range_costs_its_field() {
    let mut tree = Tree::testdata("v100");
    tree.set_pci("18:00.0", "local_cpulist=0-4294967295")
        .set_pci("3b:00.0", &format!("local_cpulist={}", "1,".repeat(1 << 20)));
    let run = tree.run("list --json");
    assert!(run.json()["gpus"][0]["cpus"].is_null() && run.json()["gpus"][1]["cpus"].is_null());
    assert!(run.err.contains("CPU id limit") && run.err.contains("file size limit"), "{}", run.err);
}

#[test]
fn bytes_that_are_not_needed_are_not_kept() {
    let mut tar = tar::Builder::new(Vec::new());
    Tree::testdata("v100").append_to(&mut tar);
    let machine = tar.get_ref().clone();
    let mut header = tar::Header::new_gnu();
    header.set_path("var/log/messages").unwrap();
    header.set_size(300 << 20);
    header.set_cksum();
    let input =
        machine.chain(&header.as_bytes()[..]).chain(std::io::repeat(0).take((300 << 20) + 1024));
    assert_eq!(Machine::from_reader(input).unwrap().topology().unwrap().gpus().count(), 4);
}
