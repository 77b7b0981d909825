//! Where `arch --binary` finds GPU code, and how it weighs a file's many containers.

use std::io::{Cursor, Write};

use serde_json::json;

use crate::common::nvidia::{A100, H100, P100, V100, with_driver};
use crate::common::{Run, Tree, each, run};

/// A fatbin's entry.
pub struct Code {
    header: [u8; 64],
    payload: Vec<u8>,
}

fn put(bytes: &mut [u8], offset: usize, width: usize, value: usize) {
    bytes[offset..][..width].copy_from_slice(&(value as u64).to_le_bytes()[..width]);
}

fn testdata(name: &str) -> Vec<u8> {
    std::fs::read(format!("testdata/binaries/{name}")).unwrap()
}

fn elf_header(kind: usize, machine: usize) -> Vec<u8> {
    let mut header = vec![0; 64];
    header[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    put(&mut header, 16, 2, kind);
    put(&mut header, 18, 2, machine);
    header
}

/// `toolkit` is 124 for CUDA 12.4.
pub fn cubin(capability: usize, toolkit: usize) -> Code {
    let mut payload = elf_header(2, 190);
    payload[8] = 7;
    put(&mut payload, 20, 4, toolkit);
    Code::new(2, capability, payload)
}

pub fn ptx(capability: usize, version: &str) -> Code {
    let mut code = Code::new(1, capability, format!(".version {version}\n").into());
    let (major, minor) = version.split_once('.').unwrap();
    put(&mut code.header, 24, 2, minor.parse().unwrap());
    put(&mut code.header, 26, 2, major.parse().unwrap());
    code
}

impl Code {
    fn new(kind: usize, capability: usize, payload: Vec<u8>) -> Self {
        let mut header = [0; 64];
        put(&mut header, 0, 2, kind);
        put(&mut header, 4, 4, 64);
        put(&mut header, 8, 8, payload.len());
        put(&mut header, 28, 4, capability);
        Self { header, payload }
    }

    pub fn in_lz4(self) -> Self {
        let mut packed = vec![0; lz4_flex::block::get_maximum_output_size(self.payload.len())];
        let size = lz4_flex::block::compress_into(&self.payload, &mut packed).unwrap();
        packed.truncate(size);
        self.packed(0x2000, packed)
    }

    pub fn in_zstd(self) -> Self {
        let level = ruzstd::encoding::CompressionLevel::Fastest;
        let packed = ruzstd::encoding::compress_to_vec(&self.payload[..], level);
        self.packed(0x8000, packed)
    }

    fn packed(mut self, flag: usize, mut payload: Vec<u8>) -> Self {
        put(&mut self.header, 16, 4, payload.len());
        put(&mut self.header, 40, 8, flag);
        put(&mut self.header, 56, 8, self.payload.len());
        payload.resize(payload.len() + 8, 0);
        put(&mut self.header, 8, 8, payload.len());
        Self { payload, ..self }
    }
}

pub fn fatbin(entries: &[Code]) -> Vec<u8> {
    let mut bytes = vec![0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    for entry in entries {
        bytes.extend(entry.header);
        bytes.extend(&entry.payload);
    }
    let size = bytes.len() - 16;
    put(&mut bytes, 8, 8, size);
    bytes
}

/// A shared library with one section, which is mapped at run time if `is_loaded`.
fn linked(section: &str, is_loaded: bool, contents: &[u8]) -> Vec<u8> {
    let names = format!("\0{section}\0");
    let mut bytes = elf_header(3, 62);
    for (offset, value) in [(40, 64), (58, 64), (60, 3), (62, 2)] {
        put(&mut bytes, offset, 2, value);
    }
    bytes.resize(256, 0);
    let (own, table) = (128, 192);
    put(&mut bytes, own, 4, 1);
    put(&mut bytes, own + 4, 4, 1);
    put(&mut bytes, own + 8, 8, if is_loaded { 2 } else { 0 });
    put(&mut bytes, own + 24, 8, 256 + names.len());
    put(&mut bytes, own + 32, 8, contents.len());
    put(&mut bytes, table + 4, 4, 3);
    put(&mut bytes, table + 24, 8, 256);
    put(&mut bytes, table + 32, 8, names.len());
    [&bytes, names.as_bytes(), contents].concat()
}

pub fn library(fatbins: &[u8]) -> Vec<u8> {
    linked(".nv_fatbin", true, fatbins)
}

pub fn wheel(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// One of clang's offload records, with an empty image for each target.
fn offload_record(version: usize, targets: &[&str]) -> Vec<u8> {
    let mut bytes = vec![0; 32 + 40 * targets.len()];
    put(&mut bytes, 0, 4, 0xad10_ff10);
    put(&mut bytes, 4, 4, version);
    put(&mut bytes, 16, 8, 32);
    put(&mut bytes, 24, 8, if version == 1 { 40 } else { targets.len() });
    let pair_size = if version == 1 { 16 } else { 24 };
    for (position, target) in targets.iter().enumerate() {
        let (entry, pairs) = (32 + 40 * position, bytes.len());
        put(&mut bytes, entry + 8, 8, pairs);
        put(&mut bytes, entry + 16, 8, 2);
        bytes.resize(pairs + 2 * pair_size, 0);
        for (pair, strings) in
            [["triple", "amdgcn-amd-amdhsa"], ["arch", target]].iter().enumerate()
        {
            for (half, text) in strings.iter().enumerate() {
                let offset = bytes.len();
                put(&mut bytes, pairs + pair * pair_size + half * 8, 8, offset);
                bytes.extend(text.bytes().chain([0]));
            }
        }
    }
    let size = bytes.len();
    put(&mut bytes, 8, 8, size);
    bytes
}

pub fn judge(machine: &Tree, contents: &[u8], args: &str) -> Run {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(contents).unwrap();
    machine.run(&format!("arch --binary {} {args}", file.path().display()))
}

fn on(gpu: &str, file: &[u8]) -> Run {
    judge(&with_driver(gpu, "580.65.06"), file, "")
}

fn targets(file: &[u8]) -> Vec<String> {
    let binaries = gputopo::binary::read(Cursor::new(file)).unwrap();
    binaries.iter().map(|binary| binary.targets().join(",")).collect()
}

#[test]
fn a_cuda_library_may_keep_fatbins_for_single_architectures() {
    let common = fatbin(&[cubin(70, 124), cubin(90, 124)]);
    let file = library(&[common, fatbin(&[cubin(70, 124)]), fatbin(&[cubin(90, 124)])].concat());
    for gpu in [V100, H100] {
        assert!(on(gpu, &file).ok().contains("note:   2 of its 3 fatbins have code"));
    }
    for gpu in [P100, A100] {
        let run = on(gpu, &file);
        assert!(run.code == 1 && run.out.contains("(sm_70, sm_90) has no code"), "{run:?}");
    }
}

#[test]
fn one_stray_fatbin_among_many_proves_nothing_either_way() {
    let stub = fatbin(&[cubin(52, 128), ptx(52, "8.7")]);
    let file = library(&[fatbin(&[cubin(80, 128)]).repeat(90), stub].concat());
    assert_eq!([on(P100, &file).code, on(A100, &file).code], [2, 0]);
    // The stub's PTX is too new for this driver.
    assert!(judge(&with_driver(A100, "535.54.03"), &file, "").ok().contains("1 of its 91"));
}

#[test]
fn a_hip_source_file_that_lacks_the_target_is_a_failure() {
    let radeon = crate::discovery::kfd(&["gfx_target_version 100300"]);
    let run = judge(&radeon, &testdata("two-bundles.o"), "");
    assert!(run.code == 1 && run.out.contains("1 of its 2 offload bundles has code"), "{run:?}");
}

#[test]
fn a_linked_openmp_program_loads_its_offload_records() {
    let program = |is_loaded, records: &[u8]| linked(".llvm.offloading", is_loaded, records);
    let two = [offload_record(1, &["gfx90a"]), offload_record(1, &["gfx942"])].concat();
    assert_eq!(targets(&program(true, &two)), ["gfx90a,gfx942"]);
    assert_eq!(targets(&program(false, &two)), [""]);
    assert_eq!(targets(&program(true, &offload_record(2, &["gfx90a", "sm_80"]))), ["gfx90a,sm_80"]);
    judge(&Tree::testdata("mi210"), &offload_record(9, &["gfx90a"]), "").refused("upgrade gputopo");
}

#[test]
fn a_wheels_archives_fatbins_and_bundles_are_read() {
    let object = testdata("two-bundles.o");
    let header = format!("!<arch>\n{:<16}{:<32}{:<10}`\n", "k.o/", 0, object.len());
    let archive = [header.as_bytes(), &object].concat();
    let file = wheel(&[
        ("p/__init__.py", b""),
        ("p/libk.a", &archive),
        ("p/k.fatbin", &testdata("sm_90a.fatbin")),
        ("p/k.hipfb", &testdata("compressed-3.hipfb")),
    ]);
    assert_eq!(
        targets(&file),
        [
            "gfx1030,gfx11-generic,gfx90a,gfx90a:xnack-",
            "compute_90a,sm_90a",
            "gfx11-generic,gfx90a:xnack-"
        ]
    );
}

#[test]
fn one_of_a_wheels_loose_files_for_the_gpu_is_enough() {
    let (volta, hopper) = (fatbin(&[cubin(70, 124)]), fatbin(&[cubin(90, 124)]));
    let loose = wheel(&[("p/volta.fatbin", &volta), ("p/hopper.fatbin", &hopper)]);
    assert_eq!([V100, H100, A100].map(|gpu| on(gpu, &loose).code), [0, 0, 1]);

    let libraries = wheel(&[("p/a1.so", &library(&volta)), ("p/a2.so", &library(&hopper))]);
    assert_eq!(on(V100, &libraries).code, 1);

    let bare = wheel(&[("p/k.cubin", &testdata("sm_90a.cubin")), ("p/k.co", &testdata("bare.co"))]);
    assert_eq!([H100, A100].map(|gpu| on(gpu, &bare).code), [0, 1]);
}

#[test]
fn llvms_newer_machine_numbers_are_known_targets() {
    for (number, name) in [
        (0x50, "gfx1310"),
        (0x57, "gfx1154"),
        (0x5b, "gfx12-5-generic"),
        (0x5c, "gfx1172"),
        (0x5d, "gfx1170"),
        (0x5e, "gfx1171"),
        (0x62, "gfx11-7-generic"),
        (0x63, "gfx13-generic"),
    ] {
        let mut file = testdata("bare.co");
        put(&mut file, 48, 4, number);
        let run = judge(&Tree::testdata("mi210"), &file, "--json");
        assert_eq!((run.code, each(&run.json()["binaries"], "/targets")), (1, json!([[name]])));
    }
}

fn binary(name: &str) -> String {
    format!("arch --binary testdata/binaries/{name}")
}

fn radeon(id: &str) -> Tree {
    let mut tree = Tree::default();
    let dir = tree.add_pci("pci0000:00/0000:00:01.0/0000:01:00.0", id, "030000", 0);
    tree.bind(&dir, "amdgpu");
    tree
}

#[test]
fn each_container_gives_the_targets_that_it_was_compiled_for() {
    for (name, targets) in [
        ("gfx90a-gfx1030.hipfb", "gfx1030,gfx90a"),
        ("compressed-2.hipfb", "gfx11-generic,gfx90a:xnack-"),
        ("compressed-3.hipfb", "gfx11-generic,gfx90a:xnack-"),
        ("bare.co", "gfx90a:sramecc+:xnack- (wave 64)"),
        ("sm_90a.cubin", "sm_90a"),
        ("sm_90a.fatbin", "compute_90a,sm_90a"),
        ("two-bundles.o", "gfx1030,gfx11-generic,gfx90a,gfx90a:xnack-"),
    ] {
        let run = run(&format!("{} --from testdata/qemu.tar.gz", binary(name)));
        assert_eq!((run.code, run.out.trim_end().split_once(": ").unwrap().1), (2, targets));
        let bytes = std::fs::read(format!("testdata/binaries/{name}")).unwrap();
        assert!(
            gputopo::binary::read(std::io::Cursor::new(&bytes[..bytes.len() / 2])).is_err(),
            "{name}"
        );
    }
}

#[test]
fn every_container_must_run_and_no_code_is_no_answer() {
    let navi_21 = radeon("1002:73bf");
    assert_eq!(
        ["gfx90a-gfx1030.hipfb", "two-bundles.o", "sm_90a.fatbin"]
            .map(|name| navi_21.run(&binary(name)).code),
        [0, 1, 1]
    );
    assert_eq!(navi_21.run(&format!("arch --binary {}", crate::common::BIN)).code, 2);
    navi_21.run("arch --binary Cargo.toml").refused("no ELF file");
}

#[test]
fn an_override_is_suggested_only_for_the_same_instruction_set() {
    assert!(
        radeon("1002:73ef")
            .run(&binary("gfx90a-gfx1030.hipfb"))
            .out
            .contains("HSA_OVERRIDE_GFX_VERSION=10.3.0")
    );
    assert!(
        radeon("1002:7480")
            .run("arch --built-for gfx1100")
            .out
            .contains("HSA_OVERRIDE_GFX_VERSION is unsafe")
    );
}

#[test]
fn offload_bundles_are_counted_only_where_some_but_not_all_have_code_for_the_gpu() {
    for (version, code) in [(90_010, 0), (110_000, 1)] {
        let gpu = crate::discovery::kfd(&[&format!("gfx_target_version {version}")]);
        let run = judge(&gpu, &testdata("gfx90a-gfx1030.hipfb"), "");
        assert!(run.code == code && !run.out.contains("offload bundles"), "{run:?}");
    }
}

#[test]
fn strays_are_at_most_three_fatbins_and_fewer_than_one_in_twenty() {
    let h100 = crate::common::nvidia::with_driver(crate::common::nvidia::H100, "580.65.06");
    let with = |fitting: usize, total: usize| {
        let [own, other] = [90, 80].map(|capability| fatbin(&[cubin(capability, 128)]));
        judge(&h100, &[own.repeat(fitting), other.repeat(total - fitting)].concat(), "")
    };
    let codes = [(1, 20), (1, 21), (3, 60), (3, 61), (4, 100)]
        .map(|(fitting, total)| with(fitting, total).code);
    assert_eq!(codes, [0, 2, 0, 2, 0]);
    assert!(with(2, 3).out.contains("2 of its 3 fatbins have code for sm_90"));
    assert!(!with(3, 3).out.contains("of its 3 fatbins"));
}
