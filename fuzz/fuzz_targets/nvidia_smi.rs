//! Saved output, parsed and joined to the V100 machine.
#![no_main]

use std::sync::LazyLock;

use gputopo::Machine;
use gputopo_fuzz::{invariants, saved};

static V100: LazyLock<Machine> = LazyLock::new(|| Machine::open("testdata/v100.tree").unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(machine) = V100.clone().import(bytes)
        && invariants::of_damaged_machine(&machine)
    {
        saved::captures_open(&machine);
    }
});
