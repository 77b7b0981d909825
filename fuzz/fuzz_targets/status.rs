#![no_main]

use gputopo::parse::status::status;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(status) = status(bytes) {
        assert!(status.cpus.is_none() || text.contains("Cpus_allowed"));
        assert!(status.privileged.is_none() || text.contains("CapEff"));
    }
});
