//! What `--from` takes that is no archive: `.tree` files, dumps and saved output alone.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(machine) = gputopo::Machine::from_reader(text.as_bytes()) {
        gputopo_fuzz::invariants::of_damaged_machine(&machine);
    }
});
