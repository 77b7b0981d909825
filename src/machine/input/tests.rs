//! The portable reader of directories gives the answers of the Unix one.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use super::Opened;
use crate::source::Source;
use crate::{CaptureOptions, Machine};

fn unpacked(example: &str) -> TempDir {
    let mut archive = Vec::new();
    Machine::example(example).unwrap().capture(&mut archive, CaptureOptions::default()).unwrap();
    let dir = TempDir::new().unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(&archive[..])).unpack(dir.path()).unwrap();
    dir
}

fn machine(source: Source) -> Machine {
    Machine::new(Opened::tree(source).unwrap())
}

fn answers(source: Source) -> String {
    let machine = machine(source);
    let topology = machine.topology().unwrap();
    assert!(topology.gpus().len() > 0);
    format!(
        "{}\n{:#?}\n{:#?}\n{:#?}",
        serde_json::to_string_pretty(&topology).unwrap(),
        machine.view().unwrap(),
        machine.telemetry(&topology).unwrap(),
        crate::check::check(&topology, &machine.health(&topology).unwrap(), &Default::default()),
    )
}

fn on_unix(dir: &TempDir) -> String {
    answers(Source::directory(dir.path()).unwrap())
}

fn anywhere(dir: &TempDir) -> String {
    answers(Source::portable_directory(dir.path()).unwrap())
}

#[test]
fn the_portable_reader_answers_as_the_unix_one() {
    for example in ["mi250", "v100"] {
        let dir = unpacked(example);
        assert_eq!(anywhere(&dir), on_unix(&dir), "{example}");
    }
}

#[test]
fn the_portable_reader_stays_inside_and_opens_only_regular_files() {
    let (dir, outside) = (unpacked("mi250"), TempDir::new().unwrap());
    let source = Source::directory(dir.path()).unwrap();
    let root = dir.path().join(source.root_path());
    let before = machine(source).topology().unwrap();
    let files: Vec<_> = before
        .gpus()
        .map(|gpu| root.join(&gpu.sysfs_path().unwrap()[1..]).join("vbios_version"))
        .collect();
    let secret = outside.path().join("vbios_version");
    fs::write(&secret, "outside").unwrap();
    for file in &files {
        drop(fs::remove_file(file));
    }
    symlink(&secret, &files[0]).unwrap();
    symlink(format!("{}{}", "../".repeat(40), secret.display()), &files[1]).unwrap();
    symlink("vbios_version", &files[2]).unwrap();
    // Opening a FIFO would block for ever.
    rustix::fs::mkfifoat(rustix::fs::CWD, &files[3], rustix::fs::Mode::RWXU).unwrap();
    fs::create_dir(&files[4]).unwrap();
    fs::write(&files[5], vec![b'x'; 8 << 20]).unwrap();
    fs::write(&files[6], "inside").unwrap();
    symlink(Path::new("/").join(files[6].strip_prefix(&root).unwrap()), &files[7]).unwrap();

    let topology = machine(Source::portable_directory(dir.path()).unwrap()).topology().unwrap();
    let found: Vec<_> = topology.gpus().map(|gpu| gpu.vbios()).collect();
    assert_eq!(found, [None, None, None, None, None, None, Some("inside"), Some("inside")]);
    assert_eq!(anywhere(&dir), on_unix(&dir));
}

#[test]
fn the_portable_reader_restores_the_colons_that_windows_cannot_store() {
    for colon in ["_", "\u{f03a}"] {
        let dir = unpacked("mi250");
        let expected = on_unix(&dir);
        let entries = walkdir::WalkDir::new(dir.path()).min_depth(1).contents_first(true);
        for entry in entries.into_iter().collect::<Result<Vec<_>, _>>().unwrap() {
            let name = entry.file_name().to_str().unwrap().replace(':', colon);
            fs::rename(entry.path(), entry.path().with_file_name(name)).unwrap();
        }
        assert_eq!(anywhere(&dir), expected, "{colon}");
    }
}
