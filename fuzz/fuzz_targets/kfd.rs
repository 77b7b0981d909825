#![no_main]

use gputopo::parse::kfd;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(properties) = kfd::properties(bytes) {
        let again = kfd::properties(&properties.to_string()).unwrap();
        assert!(again.iter().eq(properties.iter()) && again.fault().is_none());
    }
});
