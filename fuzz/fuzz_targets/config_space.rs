#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| gputopo::fuzzing::config(input));
