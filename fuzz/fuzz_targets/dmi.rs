#![no_main]

use gputopo::parse::dmi;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let names = [dmi::stated(bytes), dmi::system_slot(bytes).map(|slot| slot.name)];
    for name in names.into_iter().flatten() {
        assert!(!name.is_empty() && !name.contains(char::is_control));
    }
});
