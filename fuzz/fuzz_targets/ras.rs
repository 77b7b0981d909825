#![no_main]

use gputopo::parse::ras;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    assert!(ras::error_counts(bytes).is_err() || text.contains("ue"));
    if let Ok(pages) = ras::bad_pages(bytes) {
        assert!(pages.retired + pages.pending + pages.failed <= text.lines().count() as u64);
        assert!(pages.failed == 0 || text.contains('F'));
    }
});
