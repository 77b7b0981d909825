//! The copies of libcuda and NVML that a job would load, told by their paths alone.

use super::libraries::Library;
use super::{Libraries, Notes, Process};
use crate::model::{DriverLibraries, DriverLibrary, LibraryKind};
use crate::source::{Reader, file_name};

pub(super) fn read(
    machine: &Reader<'_>,
    process: &Process<'_>,
    notes: &mut Notes,
) -> DriverLibraries {
    let mut found = below(process.root, process);
    // A pod that inspects a node has none of its own, and the node's jobs load the node's.
    if found == DriverLibraries::default() && machine.is_rooted_elsewhere() {
        found = machine.aside(|root| below(root, process));
    }
    DriverLibraries {
        cuda: recall(notes, "libcuda", found.cuda),
        nvml: recall(notes, "nvml", found.nvml),
    }
}

fn below<'a>(root: &'a Reader<'a>, process: &Process<'_>) -> DriverLibraries {
    let Some(libraries) = Libraries::below(root, process) else {
        return DriverLibraries::default();
    };
    DriverLibraries {
        cuda: first_of(&libraries.copies("libcuda.so.1")),
        nvml: first_of(&libraries.copies("libnvidia-ml.so.1")),
    }
}

fn first_of(copies: &[Library]) -> Option<DriverLibrary> {
    let first = copies.first()?;
    let kind = if file_name(first.folder()) == "stubs" {
        LibraryKind::Stub
    } else if first.folder().split(['/', '-', '_']).any(|word| word == "compat") {
        LibraryKind::Compat
    } else {
        LibraryKind::Driver
    };
    let has_another = copies.iter().any(|other| version(other) != version(first));
    Some(DriverLibrary {
        kind,
        version: version(first).map(String::from),
        is_chosen: first.is_chosen,
        shadows_another: first.is_chosen && has_another,
    })
}

fn version(library: &Library) -> Option<&str> {
    Some(file_name(&library.real_path).split_once(".so.")?.1).filter(|end| is_version(end))
}

/// As `550.54.15`. WSL's and Jetson's libraries end in `1` or `1.1`, which is no driver's version.
fn is_version(text: &str) -> bool {
    text.split('.').all(|part| part.bytes().all(|byte| byte.is_ascii_digit()) && !part.is_empty())
        && text.find('.') == Some(3)
}

fn recall(notes: &mut Notes, key: &str, found: Option<DriverLibrary>) -> Option<DriverLibrary> {
    let chosen = found.as_ref().is_some_and(|library| library.is_chosen).then_some(true);
    let shadows = found.as_ref().is_some_and(|library| library.shadows_another).then_some(true);
    Some(DriverLibrary {
        kind: notes.recall(key, found.as_ref().map(|library| library.kind))?,
        version: notes
            .recall(&format!("{key}-version"), found.and_then(|library| library.version))
            .filter(|text| is_version(text)),
        is_chosen: notes.recall(&format!("{key}-chosen"), chosen) == Some(true),
        shadows_another: notes.recall(&format!("{key}-shadows"), shadows) == Some(true),
    })
}
