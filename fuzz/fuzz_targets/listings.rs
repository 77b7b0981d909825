//! Each format's parser, and then the whole way in by content.
#![no_main]

use gputopo::Machine;
use gputopo_fuzz::invariants;

libfuzzer_sys::fuzz_target!(|text: &str| {
    gputopo::fuzzing::formats(text);
    if let Ok(machine) = Machine::from_reader(text.as_bytes()) {
        invariants::of_damaged_machine(&machine);
    }
});
