#![no_main]

use gputopo::parse::infiniband;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(rate) = infiniband::rate(bytes) {
        let again = format!("{}.{:03} Gb/sec (4X)", rate.get() / 1000, rate.get() % 1000);
        assert_eq!(infiniband::rate(&again), Ok(rate));
    }
    if let Ok(state) = infiniband::physical_state(bytes) {
        assert!(!state.contains(char::is_control));
    }
    assert!(infiniband::node_guid(bytes).is_err() || bytes.len() >= 16);
    assert!(infiniband::state(bytes).is_err() || text.contains(':'));
    assert!(infiniband::roce_version(bytes).is_err() || text.contains("RoCE"));
});
