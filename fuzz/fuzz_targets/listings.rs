//! Each format of saved output: how it is spotted, read, cut for a capture and redacted.
#![no_main]

use gputopo::Machine;
use gputopo_fuzz::{invariants, saved};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(input) = Machine::from_reader(bytes) else { return };
    let hosts = input.hosts().into_iter().take(2).flat_map(|host| host.machine);
    for machine in hosts.chain([input]) {
        machine.nccl_logs();
        if invariants::of_damaged_machine(&machine) {
            saved::captures_open(&machine);
        }
    }
});
