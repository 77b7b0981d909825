#![no_main]

use gputopo::parse::fdinfo::drm_client;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let client = drm_client(bytes);
    assert!(client.vram.is_none() && client.address.is_none() || text.contains("drm-"));
});
