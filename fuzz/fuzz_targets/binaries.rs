//! ELF files, archives, offload bundles, fatbins and wheels.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for binary in gputopo::binary::read(std::io::Cursor::new(bytes)).unwrap_or_default() {
        assert!(
            binary
                .targets()
                .iter()
                .all(|name| !name.is_empty() && !name.contains(char::is_control))
        );
    }
});
