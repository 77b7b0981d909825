//! A made-up machine passes its checks if it is sound, and fails them if it is not.
#![no_main]

use gputopo::testing::Server;

libfuzzer_sys::fuzz_target!(|server: Server| gputopo_fuzz::invariants::of_server(&server));
