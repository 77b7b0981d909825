#![no_main]

use gputopo::parse::cpuinfo;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(processor) = cpuinfo::first_processor(bytes) {
        assert!(text.contains(':') && (processor.model.is_none() || text.contains("vendor_id")));
    }
    assert!(cpuinfo::machine(bytes).is_err() || !text.is_empty());
});
