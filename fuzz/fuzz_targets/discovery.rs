//! Whole discovery, over a machine from `testdata/` with some of its entries changed.
#![no_main]

use std::sync::LazyLock;

use gputopo::Machine;
use gputopo_fuzz::invariants;
use gputopo_fuzz::tree::{Entry, Tree};

static MACHINES: LazyLock<[Tree; 5]> = LazyLock::new(|| {
    ["v100.tree", "mi210.tree", "mi250.tree", "qemu.tar.gz", "released/format-1.tar.gz"]
        .map(|name| Tree::of(&Machine::open(format!("testdata/{name}")).unwrap()))
});

/// Each number picks an entry.
#[derive(Debug, arbitrary::Arbitrary)]
enum Change<'a> {
    Remove,
    Write(&'a [u8]),
    /// Replaces one word of the file with a number.
    Number(u8, u64, u8),
    CopyFrom(u16),
    LinkTo(u16),
    AddSibling(&'a str, u16),
}

fn apply(tree: &mut Tree, original: &Tree, victim: u16, change: &Change<'_>) {
    let pick = |at: u16| original.0.iter().nth(usize::from(at) % original.0.len()).unwrap();
    let (path, entry) = pick(victim);
    match (change, entry) {
        (Change::Remove, _) => tree.0.retain(|known, _| !known.starts_with(path)),
        (Change::Write(bytes), _) => _ = tree.set(path, bytes),
        (Change::Number(at, number, shift), Entry::File(bytes)) => {
            let mut words: Vec<_> = bytes.split_inclusive(u8::is_ascii_whitespace).collect();
            let (number, at) =
                (format!("{}\n", number >> (shift % 64)), usize::from(*at) % words.len().max(1));
            words.get_mut(at).into_iter().for_each(|word| *word = number.as_bytes());
            tree.set(path, words.concat());
        }
        (Change::Number(..), _) => {}
        (Change::CopyFrom(other), _) => _ = tree.0.insert(path.clone(), pick(*other).1.clone()),
        (Change::LinkTo(other), _) => _ = tree.link(path, pick(*other).0),
        // No file's name holds a NUL.
        (Change::AddSibling(name, other), _) => {
            _ = tree.0.insert(
                format!(
                    "{}/{}",
                    path.rsplit_once('/').unwrap_or_default().0,
                    name.replace('\0', "")
                ),
                pick(*other).1.clone(),
            )
        }
    }
}

#[derive(Debug, arbitrary::Arbitrary)]
struct Input<'a> {
    machine: u8,
    changes: Vec<Edit<'a>>,
}

#[derive(Debug, arbitrary::Arbitrary)]
struct Edit<'a> {
    victim: u16,
    change: Change<'a>,
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let original = &MACHINES[usize::from(input.machine) % MACHINES.len()];
    let mut tree = original.clone();
    for edit in &input.changes {
        apply(&mut tree, original, edit.victim, &edit.change);
    }
    let Ok(machine) = tree.machine() else { return };
    // A capture costs several times as much as all the rest.
    if invariants::of_damaged_machine(&machine) && input.machine >= 0xe0 {
        invariants::of_capture(&machine);
    }
});
