#![no_main]

use gputopo::parse::dpm::clock_table;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(table) = clock_table(bytes) {
        assert!(table.starred.is_none() || bytes.contains(&b'*'));
        assert!(!table.middle_may_be_live || table.levels.len() == 3);
    }
});
