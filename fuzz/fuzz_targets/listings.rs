//! Each format of saved output: how it is spotted, read, cut for a capture and redacted.
#![no_main]

use gputopo::Machine;
use gputopo_fuzz::{invariants, saved};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(machine) = Machine::from_reader(bytes)
        && invariants::of_damaged_machine(&machine)
    {
        saved::captures_open(&machine);
    }
});
