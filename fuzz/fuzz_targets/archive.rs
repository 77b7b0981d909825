#![no_main]

use gputopo::Machine;
use gputopo_fuzz::invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Machine::from_reader(bytes) {
        Ok(machine) => _ = invariants::of_damaged_machine(&machine),
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
});
