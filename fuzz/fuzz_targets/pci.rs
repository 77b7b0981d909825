#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| gputopo::fuzzing::pci(input));
